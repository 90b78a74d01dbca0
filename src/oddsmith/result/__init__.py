"""What a fit found, as plain data: its predictions, its inference and its file."""
