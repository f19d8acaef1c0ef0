"""How good each item is, given its ratings and the rest of the catalogue."""
