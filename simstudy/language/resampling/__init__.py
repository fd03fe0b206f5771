"""Resampling in expressions: which variables change, and what is computed again."""
