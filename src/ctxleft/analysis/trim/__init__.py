"""What could go from that cost."""
