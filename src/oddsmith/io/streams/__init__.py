"""Where rows are: in memory, in files or on a cluster. All are used through one protocol."""
