"""The public `Model`: a thin front on everything below it, with a file for each use.

Its methods import what they need when they are called, so that nobody waits for pandas or
Matplotlib who does not use them.
"""

from oddsmith.model.card import Card
from oddsmith.model.inference import Inference
from oddsmith.model.performance import Performance
from oddsmith.model.writing import Writing
from oddsmith.result import file
from oddsmith.util.files import PathLike


class Model(Card, Inference, Performance, Writing):
    """Made by `oddsmith.fit` and `oddsmith.load`. Printing it shows its summary."""


def load(path: PathLike) -> Model:
    """Open a file written by `Model.save`. Nothing in the file is ever run."""
    return Model.of(file.load(path))
