"""Run a PyMC model, judge convergence, write and read fits. Knows no ratings."""
