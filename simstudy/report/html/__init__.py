"""The report, and a run in a notebook."""
