"""Views draw what was found, on a terminal, as JSON or as a page, and measure nothing."""
