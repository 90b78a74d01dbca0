"""Families, objectives and solvers. Arrays in, arrays out: no names, files or terminals."""
