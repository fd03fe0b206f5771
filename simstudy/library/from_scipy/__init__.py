"""SciPy's tests and statistics, called on batches."""
