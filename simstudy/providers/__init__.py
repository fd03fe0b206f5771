"""Where a study's functions come from."""
