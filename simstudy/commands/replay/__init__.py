"""One replicate of a run, made again."""
