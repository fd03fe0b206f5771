"""From YAML and overrides to a validated study and its scenarios."""
