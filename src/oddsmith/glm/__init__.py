"""The parts of a generalised linear model: its link, its family and its penalty."""
