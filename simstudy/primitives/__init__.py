"""Sums, sorting, ranks, groups and subsets of each row, which functions and measures build on."""
