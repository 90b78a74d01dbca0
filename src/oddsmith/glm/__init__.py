"""A generalised linear model: its link, its family, its penalty, and one pass over its rows."""
