"""Fitting smooth terms, and the search for curves, steps and pairs that makes a flexible model."""
