"""Sums, sorting, ranks and groups of each row, which other methods build on."""
