"""This layer draws what was found, on a terminal, as JSON or as a page. It measures nothing."""
