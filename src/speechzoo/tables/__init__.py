"""Lists and datasets in, rows out."""
