"""The formula language, from text to a `Plan`. `terms/planning.py` is the way in."""
