"""Fitted models that ship with rankprior, and the scripts that fit them."""
