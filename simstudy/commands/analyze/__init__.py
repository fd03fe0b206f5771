"""The methods of a study, applied once to real data."""
