"""CSV, JSON, Parquet and workbooks, in files or on standard input and output."""
