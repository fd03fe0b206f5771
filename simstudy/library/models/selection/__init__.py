"""Models that select or shrink their terms."""
