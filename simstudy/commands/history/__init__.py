"""A study's runs as a log."""
