"""The fitted model, its summary and its file format."""
