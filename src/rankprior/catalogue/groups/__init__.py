"""Groups and covariates: their terms in the model, and their effects in a prior."""
