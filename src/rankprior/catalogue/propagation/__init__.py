"""The fast back end for groups and covariates: expectation propagation."""
