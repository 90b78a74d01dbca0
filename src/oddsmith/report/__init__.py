"""What a person reads of a model.

- `summary` is the printed model, and `facts` the lines at its head.
- `manuscript` has the tables of a paper, and `page` is the report, with a file for each section.
- `plots` is the public `oddsmith.plots`.
- `tables` has the one kind of table that all of those use, and a writer for each format.
- `numbers` formats every kind of number.
- `effects`, `equation` and `scorecard` prepare what several of the others show.

Printing a summary must not load pandas, Matplotlib or Jinja, so this file imports nothing.
"""
