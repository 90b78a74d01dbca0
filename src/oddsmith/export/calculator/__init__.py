"""A model as one HTML page that computes it."""
