"""Costs are worked out when asked for, from recorded requests and dated rates."""
