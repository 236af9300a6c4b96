"""Bytes and columns: the archive that `save` writes, and tables in files and data frames."""
