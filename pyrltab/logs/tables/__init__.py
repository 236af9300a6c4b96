"""Tables as users hold them (CSV, Parquet, data frames, dicts), to and from plain columns."""
