"""A run's pictures."""
