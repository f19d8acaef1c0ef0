"""Any file or data frame in, named columns out. No statistics."""
