"""For an HTML page, Python computes the figures, templates lay them out, and scripts draw."""
