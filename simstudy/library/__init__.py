"""The built-in functions: distributions, statistics, tests, models and resampling."""
