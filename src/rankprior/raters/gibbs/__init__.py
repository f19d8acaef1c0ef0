"""A blocked Gibbs sampler for the rater model, tested against NUTS on the PyMC model."""
