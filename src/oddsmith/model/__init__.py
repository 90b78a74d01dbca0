"""The public `Model`: the names that docs/model.md lists, with a file for each group of methods.

A model holds a `Result`, and everything below this package works on that. The methods import what
they need when they are called, so that nobody waits for pandas or Matplotlib who does not use them.
"""

from oddsmith.model.inference import InferenceMethods
from oddsmith.model.performance import PerformanceMethods
from oddsmith.model.scorecard import ScorecardMethods
from oddsmith.model.writing import WritingMethods
from oddsmith.result import file
from oddsmith.util.files import PathLike


class Model(ScorecardMethods, InferenceMethods, PerformanceMethods, WritingMethods):
    """A fitted model, made by `oddsmith.fit` or `oddsmith.load`. Printing it shows its summary.

    It is immutable, and holds no training rows. A method that needs them is given them again.
    These arguments mean the same in every method that takes them:

    Args:
        data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
        unseen: What to do with a level that training never saw. "error" refuses it, and "average"
            gives it the mean effect. "auto" is "average" for a penalised model, and else "error".
        on_error: With "null", a row that cannot be scored gets a missing value, not an error.
        level: The confidence level of the intervals.
        population_rate: If these rows were sampled on their outcome, the event rate to weight
            them to.
        memory: A size such as "1GB". Files that need more are streamed.

    Example:
        >>> model = oddsmith.fit("credit.csv", "creditability")
        >>> model.coefficients()
        >>> model.predict_proba("applicants.csv")
    """

    def __repr__(self) -> str:
        from oddsmith.report.summary import as_text

        return as_text(self._result)

    def _repr_html_(self) -> str:
        from oddsmith.report.summary import as_html

        if not self._result.smoothing:
            return as_html(self._result)
        from oddsmith.report.page.terms import notebook_figures

        return as_html(self._result, notebook_figures(self._result))


def load(path: PathLike) -> Model:
    """Open a file written by `Model.save`. Nothing in the file is ever run."""
    return Model(file.load(path))
