"""What a person or another program takes from a model."""
