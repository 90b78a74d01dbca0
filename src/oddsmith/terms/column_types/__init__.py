"""Deciding what each predictor is to a model: a number, a category, free text, or left out.

There is one set of rules, in `rules.py`. It starts from what a column's cells spell, which
`io/columns/detection.py` decides, and asks `identifiers.py` about identifiers and free text. For a
table that comes in parts, `streams.py` runs those same rules on a tally of each column's values.
"""
