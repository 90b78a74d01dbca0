"""Files and frames as tables of named columns.

`reading.py` is the way in. It gives a `Table`, whose `columns/` are read as numbers, dates or
labels on request. `formats/` has a file for each format, and `streams/` serves tables that are too
large for memory.
"""
