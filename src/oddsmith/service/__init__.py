"""`oddsmith serve`: a model behind HTTP."""
