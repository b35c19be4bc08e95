"""What a fresh session will cost."""
