"""Paths of penalties, folds, and the choice of a strength by held-out loss."""
