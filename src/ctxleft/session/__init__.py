"""This layer finds, reads and follows one session."""
