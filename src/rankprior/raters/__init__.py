"""True task scores, and the bias, reliability and saturation shift of each worker."""
