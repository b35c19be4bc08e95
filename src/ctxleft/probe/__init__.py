"""A probe measures the fixed cost of a new session, which `diff` compares and `trim` lowers."""
