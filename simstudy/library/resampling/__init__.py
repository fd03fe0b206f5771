"""Bootstraps, permutation tests and jackknives of any expression."""
