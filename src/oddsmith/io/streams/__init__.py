"""Tables that are read a part at a time, from files or from a cluster. Start at `sources.py`."""
