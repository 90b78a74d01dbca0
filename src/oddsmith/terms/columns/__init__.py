"""What a model remembers of each column: how it was written, and what it may keep of its values."""
