"""Questions asked of runs and of real data."""
