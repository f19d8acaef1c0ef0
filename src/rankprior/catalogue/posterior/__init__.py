"""Item posteriors and what is computed from them."""
