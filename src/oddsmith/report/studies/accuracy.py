"""What `diagnostic_accuracy` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.studies.accuracy import Asked, Found, Judged
from oddsmith.report import numbers
from oddsmith.report.studies.base import StudyResult, records_of
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.util.restating import restated

_ENDS = ["estimate", "lower", "upper"]


class DiagnosticAccuracy(StudyResult):
    """How well a test tells the events from the other rows.

    An attribute such as `sensitivity_interval` holds the two ends of an interval, at the `level`
    that was asked for.

    Attributes:
        cutoff: The result from which the test is positive, in its own units.
        direction: Whether "higher" or "lower" results point to the event.
        two_by_two: A frame of the positive and negative results, by outcome.
        sensitivity: The share of events whose result is positive.
        specificity: The share of other rows whose result is negative.
        positive_predictive_value: The chance of the event after a positive result.
        negative_predictive_value: The chance of no event after a negative result.
        positive_likelihood_ratio: What a positive result multiplies the odds of the event by.
        negative_likelihood_ratio: What a negative result multiplies them by.
        auc: The chance that an event's result points to it more than another row's does, with ties
            counting half.
        partial_auc: With `partial`, the area under the ROC curve between those specificities.
        optimism: If the cut-off was chosen from these rows, a frame of the `apparent` sensitivity
            and specificity, their `optimism`, and the `corrected` figures.
        other: With `against`, the accuracy of that other test.
        auc_difference: With `against`, this test's AUC less the other's.
        sensitivity_difference: Likewise, for the sensitivity.
        specificity_difference: Likewise, for the specificity.
        auc_difference_p_value: With `against`, the p-value of the paired test of the AUCs.
        sensitivity_difference_p_value: Likewise, for the sensitivities.
        specificity_difference_p_value: Likewise, for the specificities.
        assumes: One sentence on what must hold for these figures to carry over.
        notes: What was decided or noticed.
        sensitivity_interval: The interval of `sensitivity`.
        specificity_interval: The interval of `specificity`.
        positive_predictive_value_interval: The interval of `positive_predictive_value`.
        negative_predictive_value_interval: The interval of `negative_predictive_value`.
        positive_likelihood_ratio_interval: The interval of `positive_likelihood_ratio`.
        negative_likelihood_ratio_interval: The interval of `negative_likelihood_ratio`.
        auc_interval: The interval of `auc`.
        partial_auc_interval: The interval of `partial_auc`.
        auc_difference_interval: The interval of `auc_difference`.
        sensitivity_difference_interval: The interval of `sensitivity_difference`.
        specificity_difference_interval: The interval of `specificity_difference`.

    Examples:
        >>> found = oddsmith.diagnostic_accuracy(patients, "relapse", "nodes", cutoff=4)
        >>> round(found.sensitivity, 2), [round(end, 2) for end in found.sensitivity_interval]
        (0.67, [0.64, 0.71])
    """

    def __init__(self, asked: Asked, found: Found, labels: Mapping[str, str]) -> None:
        self._asked, self._found, self._labels = asked, found, labels
        own, outcome = found.tests[0], found.outcome
        self._figures = (
            pd.concat([own.figures, found.differences]) if len(found.differences) else own.figures
        )
        self.cutoff = own.marker.in_own_units(own.marker.threshold)
        self.direction = "higher" if own.marker.sign > 0 else "lower"
        classes = [outcome.classes[at] for at in (outcome.event_place, 1 - outcome.event_place)]
        results = pd.Index(["positive", "negative"], name=own.marker.column.name)
        self.two_by_two = pd.DataFrame(own.counts, results, pd.Index(classes, name=outcome.column))
        self.optimism = _optimism(own)
        self.other: DiagnosticAccuracy | None = None
        if found.tests[1:]:
            alone = replace(found, tests=found.tests[1:], differences=found.differences[:0])
            self.other = DiagnosticAccuracy(asked, alone, labels)
        self.notes = tuple(map(restated, found.notes))
        self.assumes = (
            "It assumes that the outcome is right and was found without regard to the test, and "
            "that these people are like those who will be tested."
        )

    def intervals(self) -> pd.DataFrame:
        """Every figure, with its interval.

        Returns:
            A frame by figure of its `estimate`, `lower` and `upper`. With `against` it also has the
            differences, and their `p_value`.

        Examples:
            >>> found = oddsmith.diagnostic_accuracy(patients, "relapse", "nodes", cutoff=4)
            >>> found.intervals().loc[["sensitivity", "specificity"]].round(2)
                         estimate  lower  upper
            name
            sensitivity      0.67   0.64   0.71
            specificity      0.61   0.58   0.65
        """
        return self._figures.copy() if self.other else self._figures[_ENDS]

    def roc_curve(self) -> pd.DataFrame:
        """The ROC curve, in the test's own units.

        Returns:
            A frame of the `sensitivity` and the `specificity` at each `cutoff`, from the strictest.

        Examples:
            >>> found = oddsmith.diagnostic_accuracy(patients, "relapse", "nodes", cutoff=4)
            >>> found.roc_curve().tail(3).round(2)
                cutoff  sensitivity  specificity
            24     3.0         0.77         0.51
            25     2.0         0.89         0.32
            26     1.0         1.00         0.00
        """
        own = self._found.tests[0]
        cutoffs = [own.marker.in_own_units(score) for score in own.ranking.scores.tolist()]
        rates = {
            "sensitivity": own.ranking.sensitivity,
            "specificity": 1 - own.ranking.false_positive_rate,
        }
        return pd.DataFrame({"cutoff": cutoffs, **rates})

    def __getattr__(self, name: str) -> Any:
        figures = vars(self).get("_figures", pd.DataFrame())
        if name in figures.index:
            return float(figures["estimate"][name])
        if (figure := name.removesuffix("_interval")) in figures.index:
            return float(figures["lower"][figure]), float(figures["upper"][figure])
        if (figure := name.removesuffix("_difference_p_value") + "_difference") in figures.index:
            return float(figures["p_value"][figure])
        raise AttributeError(f"This test's accuracy has no {name!r}.")

    def as_data(self) -> dict[str, Any]:
        found = self._found
        data = {"event": found.outcome.event, "rows": found.rows, "events": found.events}
        return data | {
            "cutoff": self.cutoff,
            "direction": self.direction,
            "two_by_two": self.two_by_two.to_numpy().tolist(),
            "figures": records_of(self.intervals()),
            "optimism": None if self.optimism is None else records_of(self.optimism),
            "other": self.other.as_data() if self.other else None,
            "assumes": self.assumes,
            "notes": list(self.notes),
        }

    # How it is shown.

    def _label(self, test: Judged) -> str:
        return self._labels.get(test.marker.column.name, test.marker.column.name)

    def _tables(self) -> list[PrintedTable]:
        found, level = self._found, numbers.percentage(self._asked.level)
        target = self._labels.get(found.outcome.column, found.outcome.column)
        names = dict.fromkeys(name for test in found.tests for name in test.figures.index)
        rows = [Row("Positive if", list(map(_rule, found.tests)))]
        for name in names:
            cells = [_shown(name, test.figures.reindex([name]).iloc[0]) for test in found.tests]
            rows.append(Row(self._title(name), cells))
            if name in ("sensitivity", "specificity") and any(
                e.marker.is_chosen for e in found.tests
            ):
                corrected = (_optimism(test) for test in found.tests)
                cells = [
                    "" if e is None else numbers.share(e["corrected"][name]) for e in corrected
                ]
                rows.append(Row("less its optimism", cells, indented=True))
        header = ["", *(f"{self._label(test)} ({level} CI)" for test in found.tests)]
        title = f"Accuracy for {target} being {found.outcome.event}"
        notes = [*self._method_notes(), self.assumes, *self.notes]
        tables = [
            self._counts_table(target),
            PrintedTable(header, rows, "Accuracy", title, notes=notes),
        ]
        return [*tables, self._differences_table(level)] if self.other else tables

    def _title(self, name: str) -> str:
        if name == "partial_auc" and (span := self._asked.specificities):
            return "Partial AUC, specificity {} to {}".format(*map(numbers.percentage, span))
        return "AUC" if name == "auc" else name.replace("_", " ").capitalize()

    def _counts_table(self, target: str) -> PrintedTable:
        rows = [
            Row(f"{self._label(test)} {result}", list(map(numbers.whole, counts)))
            for test in self._found.tests
            for result, counts in zip(("positive", "negative"), test.counts, strict=True)
        ]
        header = ["", *(f"{target}: {label}" for label in self.two_by_two.columns)]
        notes = ["These counts are weighted."] * self._found.is_sampled
        return PrintedTable(header, rows, "Results", "Results by outcome", notes=notes)

    def _differences_table(self, level: str) -> PrintedTable:
        rows = [
            Row(
                self._title(str(name).removesuffix("_difference")),
                [_shown(str(name), own), numbers.p_value(own["p_value"])],
            )
            for name, own in self._found.differences.iterrows()
        ]
        note = "The tests are paired: DeLong's for the AUC, and McNemar's, uncorrected."
        if self._found.imputations > 1:
            note = "The tests are paired, and are Wald's by Rubin's rules."
        title = "{} less {}".format(*map(self._label, self._found.tests))
        return PrintedTable(
            ["", f"Difference ({level} CI)", "p-value"], rows, "Differences", title, notes=[note]
        )

    def _method_notes(self) -> Iterator[str]:
        found, prevalence = self._found, self._asked.prevalence
        events = f"{numbers.whole(found.events)} events in {numbers.whole(found.rows)} rows"
        yield f"There are {events}" + (
            f", in {found.clusters:,} clusters." if found.clusters else "."
        )
        own = found.tests[0].counts.sum(axis=0)
        rate = numbers.percentage(own[0] / own.sum() if prevalence is None else prevalence, 3)
        whose = "their" if prevalence is None else "a"
        yield f"Predictive values are at {whose} prevalence of {rate}."
        if any(each.marker.is_chosen for each in found.tests):
            yield (
                "A cut-off that was not given is Youden's on these rows, which flatters the "
                "figures at it. The optimism is the bootstrap's."
            )
        if found.imputations > 1:
            yield f"{found.imputations} imputations are pooled by Rubin's rules."


def _optimism(test: Judged) -> pd.DataFrame | None:
    if test.optimism is None:
        return None
    apparent = test.figures["estimate"][["sensitivity", "specificity"]]
    corrected = (apparent - test.optimism).clip(0, 1)
    return pd.DataFrame({"apparent": apparent, "optimism": test.optimism, "corrected": corrected})


def _rule(test: Judged) -> str:
    marker = test.marker
    cutoff = marker.in_own_units(marker.threshold)
    text = f"{cutoff:,.10g}" if isinstance(cutoff, float) else str(cutoff)
    return text if marker.is_yes_or_no else f"{text} or {'more' if marker.sign > 0 else 'less'}"


def _shown(name: str, figure: pd.Series) -> str:
    values = figure[_ENDS].tolist()
    if "auc" in name:
        return numbers.with_interval(*values)
    if "ratio" not in name:
        return numbers.shares(*values)
    middle, *ends = ("infinite" if np.isinf(each) else numbers.fixed(each, 2) for each in values)
    return numbers.bracketed(middle, numbers.interval(*ends))
