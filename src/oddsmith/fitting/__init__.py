"""From rows and options to a `Result`.

Start at `fit.py`. It reads the options (`request.py`, `combinations.py`), makes a `ModelFrame`
(`preparation.py`, `frame.py`), runs the solver by the automatic rule, and makes a result of its
numbers (`assembly.py`).
"""
