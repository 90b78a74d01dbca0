"""A file for each format that a table can come in, and an entry in `registry.py`."""
