"""What a fit found, as plain data: its predictions, its summary and its file."""
