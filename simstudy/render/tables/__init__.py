"""Any table, in each of the five formats."""
