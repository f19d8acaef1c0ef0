"""From a table in any of four shapes to counts per item and level."""
