"""What `validate` returns when each centre is held out in turn."""

from typing import Any

from oddsmith.analysis.studies.centres import Centres
from oddsmith.errors import OddsmithError
from oddsmith.metrics.evaluation import TITLES
from oddsmith.report import numbers
from oddsmith.report.studies.base import Forest, ForestLine, StudyResult, records_of
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.util.wording import listing

_IDEALS = {"calibration_slope": 1.0, "calibration_intercept": 0.0, "observed_expected": 1.0}


class CentreValidation(StudyResult):
    """How a model does in centres that it has not seen, as `Model.validate` returns with `by`.

    It has only the figures that suit the model, which are the rows of `pooled`.

    Attributes:
        by_group: A frame by centre of its `auc`, `calibration_slope` and so on, with the ends of
            their intervals in columns such as `auc_lower`.
        pooled: A frame by figure of its random-effects mean: `estimate`, `lower` and `upper`; the
            range for a new centre, `prediction_lower` and `prediction_upper`; the standard
            deviation `tau` between centres, on the scale of pooling; and the `centres` used.
        auc: The pooled AUC.
        rmse: The pooled root of the mean squared error.
        calibration_slope: The pooled calibration slope.
        calibration_intercept: The pooled calibration intercept.
        observed_expected: The pooled ratio of the outcomes' total to that of the predictions.
        assumes: One sentence on what must hold for the summary to carry over.
        notes: What was noticed.

    Examples:
        >>> schools = "examples/studies/schools.csv"
        >>> targets = oddsmith.fit(schools, formula="sch.wide ~ api00 + meals")
        >>> found = targets.validate(schools, by="stype")
        >>> found.by_group["auc"].round(2).to_dict(), round(found.auc, 2)
        ({'E': 0.67, 'H': 0.66, 'M': 0.63}, 0.65)
    """

    assumes = "It assumes that a new centre differs from these as they do from one another."

    def __init__(self, found: Centres, column: str) -> None:
        self.by_group, self.pooled, self._column = found.by_group, found.pooled, column
        notes = [f"The model could not be fitted without {listing(found.failed)}."] * bool(
            found.failed
        )
        if (found.pooled["centres"] < len(found.by_group)).any():
            notes.append("A centre is not pooled for a figure that is undefined or perfect there.")
        if len(found.by_group) < 3:
            notes.append("The range for a new centre needs three centres.")
        self.notes, self._cases, self._are_small = tuple(notes), found.cases, found.are_small

    def __getattr__(self, name: str) -> float:
        if name not in TITLES or name not in self.pooled.index:
            raise AttributeError(name)
        return float(self.pooled["estimate"][name])

    def as_data(self) -> dict[str, Any]:
        frames = {"by_group": records_of(self.by_group), "pooled": records_of(self.pooled)}
        return frames | {"assumes": self.assumes, "notes": list(self.notes)}

    def _lines(self, name: str) -> list[ForestLine]:
        """A figure in each centre, in all, and in a new one."""
        own = self.by_group.reindex(columns=[name, f"{name}_lower", f"{name}_upper"])
        lines = [
            ForestLine(str(label), tuple(row), numbers.with_interval(*row))
            for label, *row in own.itertuples()
        ]
        estimate, lower, upper, least, most = self.pooled.T[name].tolist()[:5]
        lines.append(
            ForestLine(
                "Pooled",
                (estimate, lower, upper),
                numbers.with_interval(estimate, lower, upper),
                True,
            )
        )
        span = numbers.interval(numbers.unitless(least), numbers.unitless(most)) or numbers.DASH
        return [*lines, ForestLine("A new centre", (float("nan"), least, most), span, True)]

    def _tables(self) -> list[PrintedTable]:
        # The intercept says much the same as observed over expected, and both would not fit.
        names = [
            each
            for each in self.pooled.index
            if each != "calibration_intercept" or "observed_expected" not in self.pooled.index
        ]
        unit = "rows" if self.by_group["rows"].tolist() == self._cases else "cases"
        counted = self.by_group.filter(["events"]).assign(**{unit: self._cases})
        counts = [" / ".join(map(numbers.whole, row)) for row in counted.to_numpy()]
        across = zip([*counts, "", ""], *map(self._lines, names), strict=True)
        rows = [
            Row(lines[0].label, [count, *(each.text for each in lines)]) for count, *lines in across
        ]
        header = [
            self._column,
            " / ".join(counted.columns).capitalize(),
            *(TITLES[name] for name in names),
        ]
        method = "Each centre is judged by the whole fit to the others. Intervals are at 95%. " + (
            "The centres have too few events for random effects, so the pooled figures are of all "
            "their rows together, with each centre as a cluster. There is no range for a new one."
            if self._are_small
            else "Figures are pooled by random effects, with Hartung and Knapp's modified interval."
        )
        title = f"Validation with each {self._column} held out in turn"
        return [
            PrintedTable(header, rows, "Centres", title, notes=[method, self.assumes, *self.notes])
        ]

    def _forest(self, figure: str | None) -> Forest:
        name = figure or self.pooled.index[0]
        if name not in self.pooled.index:
            raise OddsmithError(
                f"figure cannot be {figure!r}. Choose from {listing(self.pooled.index)}."
            )
        title = f"{TITLES[name]} (95% interval)"
        lines = [
            each if each.is_summary else each._replace(label=f"{self._column}: {each.label}")
            for each in self._lines(name)
        ]
        return Forest(lines, title, _IDEALS.get(name), name == "observed_expected")
