"""Where tasks run: threads or processes of this machine, or a Dask cluster."""
