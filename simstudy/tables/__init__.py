"""Tables that users bring: CSV, Parquet and R's data sets."""
