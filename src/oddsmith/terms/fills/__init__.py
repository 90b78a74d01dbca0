"""Filling gaps from the other predictors."""
