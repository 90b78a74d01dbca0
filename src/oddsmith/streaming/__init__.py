"""Tables that are read a part at a time: large files, many files, and Dask collections."""
