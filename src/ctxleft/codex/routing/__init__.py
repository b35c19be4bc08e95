"""Where Codex would send its requests, and how to launch it so that they come to us first."""
