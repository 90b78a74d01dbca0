"""Finding the optimum. Arrays in, arrays out: no names, files or terminals."""
