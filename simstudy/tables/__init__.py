"""Tables that users bring: CSV, Parquet, the files of other programs, and R's data sets."""
