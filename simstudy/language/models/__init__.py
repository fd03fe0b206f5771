"""Model formulas, and the functions that take them."""
