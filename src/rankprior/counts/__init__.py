"""Ratings counted per item and level: the table, how it is read, and the classic scores."""
