"""Each screen is a list of rich `Text` lines, so that a session's text is never markup."""
