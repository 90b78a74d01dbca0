"""Terms turn a table into a design. They are plain data, learnt from a formula and training rows.

The way from one to the other:

1. `planning.py` reads a formula into a `Plan`, in the language of `formula/`.
2. `column_types/` decides what each bare column is.
3. `learn/` learns a `Schema` of terms. `term.py` says what a term is, and `kinds/` has each.
4. `schema.py` encodes any rows as a design, and `algebra.py` exports the same arithmetic.
"""
