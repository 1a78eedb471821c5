"""CSV, spreadsheets and Parquet."""
