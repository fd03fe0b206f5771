"""Statistics, tests, intervals and models, as functions of batches."""
