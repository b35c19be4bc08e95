"""Where the quota went, over many sessions."""
