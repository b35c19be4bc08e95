"""The HTML pages. Python computes and words the figures; the scripts draw the report's chart."""
