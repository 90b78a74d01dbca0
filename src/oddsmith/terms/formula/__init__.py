"""The formula language: its syntax, its meaning, and its arithmetic."""
