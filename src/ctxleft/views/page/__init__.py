"""The report: one HTML page. Python computes and words the figures; the scripts draw them."""
