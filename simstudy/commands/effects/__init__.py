"""Which factors a measure varies with."""
