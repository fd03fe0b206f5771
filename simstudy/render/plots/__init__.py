"""Pictures of runs. Importing any module here loads Matplotlib."""
