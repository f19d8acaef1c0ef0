"""Evidence for and against a prior."""
