"""Statistical simulation studies from one YAML file, with honest Monte Carlo error."""
