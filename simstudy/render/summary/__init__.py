"""A run's measures, laid out as papers do."""
