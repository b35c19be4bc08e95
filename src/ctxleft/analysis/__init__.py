"""This layer answers ctxleft's questions, as plain records for a view to draw."""
