"""Several values that kernels compute with at once."""
