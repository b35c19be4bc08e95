"""What the HTML page draws."""
