"""The prior as a value, its PyMC models, and fitting."""
