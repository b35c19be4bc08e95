"""This package says where the quota went, over many sessions."""
