"""The public `Model`: the names that docs/model.md lists, with a file for each group of methods.

A model holds a `Result`, and everything below this package works on that. The methods import what
they need when they are called, so that nobody waits for pandas or Matplotlib who does not use them.
"""

from typing import TYPE_CHECKING

from oddsmith.model.habits import REMEDIES
from oddsmith.model.inference import InferenceMethods
from oddsmith.model.performance import PerformanceMethods
from oddsmith.model.scorecard import ScorecardMethods
from oddsmith.model.writing import WritingMethods
from oddsmith.result import file
from oddsmith.util.files import PathLike


class Model(ScorecardMethods, InferenceMethods, PerformanceMethods, WritingMethods):
    """A fitted model, made by `oddsmith.fit` or `oddsmith.load`. Printing it shows its summary.

    It is immutable, and holds no training rows. A method that needs them is given them again.

    Examples:
        >>> model = oddsmith.fit(patients, formula="relapse ~ age + nodes")
        >>> model.names
        ['Intercept', 'age', 'nodes']
        >>> model.predict_proba({"age": 60, "nodes": 3}).round(2)
              0     1
        0  0.65  0.35
    """

    def __repr__(self) -> str:
        from oddsmith.report.summary import as_text

        return as_text(self._result)

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> object:
            if name in REMEDIES:
                raise AttributeError(f"A Model has no {name}. {REMEDIES[name]}", name=None)
            return object.__getattribute__(self, name)

    def _repr_html_(self) -> str:
        from oddsmith.report.summary import as_html

        if not self._result.smoothing:
            return as_html(self._result)
        from oddsmith.report.page.terms import notebook_figures

        return as_html(self._result, notebook_figures(self._result))


def load(path: PathLike) -> Model:
    """Open a file written by `Model.save`. Nothing in the file is ever run.

    Args:
        path: The model file.

    Returns:
        The `Model` that was saved.

    Examples:
        >>> model.save("model.json")
        >>> oddsmith.load("model.json").names == model.names
        True
    """
    return Model(file.load(path))
