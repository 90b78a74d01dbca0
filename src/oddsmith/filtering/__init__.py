"""A model as a filter of mail: its verdict on a message, and learning from a correction."""
