"""A file for each kind of term."""
