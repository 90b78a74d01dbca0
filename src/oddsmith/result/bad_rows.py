"""Setting aside the rows that cannot be scored, so that they do not stop the others."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from oddsmith.errors import CellError
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.options import Unseen
from oddsmith.result.result import Result

OnError: TypeAlias = Literal["error", "null"]
Found = TypeVar("Found")


class Sifted:
    """The rows of a table that a model can score, and their linear predictor.

    An error carries every row with its fault, so the passes go by faults and not by rows.
    """

    def __init__(self, model: Result, table: Table, unseen: Unseen) -> None:
        self._whole = self.table = table
        self._rows: Indices = np.arange(table.rows)
        self._faults: list[tuple[Indices, CellError]] = []

        try:
            self.predictor: Floats = model.predictor(table, unseen)
        except CellError:
            # Term by term, or a fault in each column would have all the others read again.
            with np.errstate(over="ignore", invalid="ignore"):
                for term in (each for each in model.schema.terms if each.width):
                    self._sift(lambda part: term.encode(model.plain_reader(part, unseen)))  # noqa: B023
            self.predictor = self._sift(lambda part: model.predictor(part, unseen))

    def positions(self) -> Indices:
        """Where each row of the whole table stands among those scored; -1 if it is not."""
        positions = np.full(self._whole.rows, -1)
        positions[self._rows] = np.arange(len(self._rows))
        return positions

    def problems(self) -> Any:
        """For each row of the whole table, the first fault that was found in it, or `None`."""
        problems = np.full(self._whole.rows, None, dtype=object)
        for rows, error in self._faults:
            problems[rows] = [error.describe(position) for position in error.positions]
        return problems

    def _sift(self, work: Callable[[Table], Found]) -> Found:
        while True:
            try:
                return work(self.table)
            except CellError as error:
                # Its traceback would keep every column of this pass alive.
                self._faults.append((self._rows[error.positions], error.with_traceback(None)))
                self._rows = np.delete(self._rows, error.positions)
                self.table = self._whole.take(self._rows)


def spread(values: Any, positions: Indices, index: Any) -> Any:
    """A pandas result for the rows that were scored, with a gap for each of the others."""
    if values.ndim == 1 and values.dtype.kind in "biu":
        values = values.convert_dtypes()  # Or a gap would turn the class 1 into 1.0.
    return values.reindex(positions).set_axis(range(len(positions)) if index is None else index)
