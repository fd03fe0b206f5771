"""One number from a sample."""
