"""What `treatment_effect` returns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.studies.contrasts import Contrasts
from oddsmith.analysis.studies.treatment import Answer, Question
from oddsmith.errors import OddsmithError
from oddsmith.report import numbers
from oddsmith.report.studies.base import Forest, ForestLine, StudyResult, records_of
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.util.restating import restated

_ENDS = ["estimate", "lower", "upper"]
_METHODS = {
    "standardize": "Standardised by a model of the outcome",
    "weight": "Weighted by the propensity score",
    "doubly_robust": "Doubly robust, by a model of the outcome and the propensity score",
}
_POPULATIONS = {
    "ate": "everyone",
    "att": "the treated ({})",
    "overlap": "those who might have had any arm",
}
_ASSUMPTIONS = {
    "standardize": "that the model of the outcome is right",
    "weight": "that the model of the treatment is right",
    "doubly_robust": "that one of the two models is right",
}


class TreatmentEffect(StudyResult):
    """The arms of a trial or a cohort, and how they differ.

    Attributes:
        risks: A frame by arm, with the reference first: the `estimate` of its risk or mean, with
            `std_error`, `lower` and `upper`; and its `rows`, `events` and `effective_rows`.
        difference: From the reference arm, with the same four figures and a `p_value`. It is a
            series for two arms, and a frame by arm for more.
        ratio: Likewise.
        by_group: With `by`, a frame by subgroup and arm of each `difference` and `ratio`.
        interaction_p_value: With `by`, of the test that the subgroups have the same difference.
        ratio_interaction_p_value: Likewise, for the ratio.
        assumes: One sentence on what must hold for this to be the treatment's effect.
        notes: What was decided or noticed.

    Examples:
        >>> effect = oddsmith.treatment_effect(new_patients, "relapse", "tamoxifen", "age + nodes")
        >>> effect.risks[["estimate", "lower", "upper"]].round(2)
                   estimate  lower  upper
        tamoxifen
        0              0.45   0.40   0.50
        1              0.32   0.26   0.39
    """

    def __init__(
        self,
        question: Question,
        whole: Answer,
        within: Answer | None,
        level: float,
        labels: Mapping[str, str],
    ) -> None:
        self._question, self._whole, self._within, self._level = question, whole, within, level
        self._treatment, self._by, self._target = (
            labels.get(name or "", name)
            for name in (question.treatment, question.by, whole.outcome.column)
        )
        self._labels, self._are_risks = labels, whole.outcome.distribution.has_event
        arms, contrasts = pd.Index(whole.arms, name=question.treatment), Contrasts.of(whole, level)
        counts = {
            "rows": whole.rows[0],
            "events": whole.events[0],
            "effective_rows": whole.effective_rows,
        }
        self.risks = pd.DataFrame(contrasts.arms() | counts, arms)
        if not whole.outcome.counts_events:
            del self.risks["events"]
        self._effects = {
            "difference": pd.DataFrame(contrasts.differences(), arms[1:]),
            "ratio": pd.DataFrame(contrasts.ratios(), arms[1:]),
        }
        self.difference, self.ratio = (
            each.iloc[0] if len(arms) == 2 else each.copy() for each in self._effects.values()
        )
        self.by_group: pd.DataFrame | None = None
        self.interaction_p_value = self.ratio_interaction_p_value = np.nan
        if within:
            self._take_subgroups(within)
        more = [
            f"In the subgroups: {each}"
            for each in (within.notes if within else ())
            if each not in whole.notes
        ]
        self.notes = tuple(map(restated, [*whole.notes, *more]))
        self.assumes = "It assumes that the treatment was randomised."
        if question.adjust != "1" or question.propensity != "1":
            self.assumes = (
                "Unless the treatment was randomised, it assumes that every confounder was "
                f"adjusted for, that the arms overlap, and {_ASSUMPTIONS[question.method]}."
            )

    def _take_subgroups(self, within: Answer) -> None:
        contrasts, columns = Contrasts.of(within, self._level), {}
        for name, found in ("difference", contrasts.differences()), ("ratio", contrasts.ratios()):
            columns[name] = found.pop("estimate")
            columns |= {f"{name}_{key}": values for key, values in found.items()}
        risks, others = contrasts.means.values.reshape(within.rows.shape), len(within.arms) - 1
        columns |= {"risk": risks[:, 1:].ravel(), "reference_risk": risks[:, 0].repeat(others)}
        names = [self._question.by, self._question.treatment]
        self.by_group = pd.DataFrame(
            columns, pd.MultiIndex.from_product([within.subgroups, within.arms[1:]], names=names)
        )
        self.interaction_p_value = contrasts.interaction_p_value("difference")
        self.ratio_interaction_p_value = contrasts.interaction_p_value("ratio")

    def balance(self) -> pd.DataFrame:
        """How far the arms differ in each covariate, as standardised differences.

        Returns:
            A frame by covariate of the difference `before` and `after` weighting. Standardising has
            no weights, so its `after` is NaN.

        Examples:
            >>> effect = oddsmith.treatment_effect(
            ...     patients, "relapse", "tamoxifen", "age + nodes", method="weight"
            ... )
            >>> effect.balance().round(2)
                   before  after
            name
            age      0.72   0.16
            nodes    0.14   0.00
        """
        return self._whole.balance.copy()

    def as_data(self) -> dict[str, Any]:
        frames = {"risks": self.risks, **self._effects, "balance": self.balance()}
        data: dict[str, Any] = {
            "method": self._question.method,
            "estimand": self._question.estimand,
        }
        data |= {"event": self._whole.outcome.event, "reference": self._whole.arms[0]}
        data |= {name: records_of(frame) for name, frame in frames.items()}
        if self.by_group is not None:
            data["by_group"] = records_of(self.by_group)
            data["interaction_p_value"] = self.interaction_p_value
            data["ratio_interaction_p_value"] = self.ratio_interaction_p_value
        return data | {"assumes": self.assumes, "notes": list(self.notes)}

    # How it is shown.

    def _arm(self, place: int) -> str:
        """An arm such as 1 or "yes" means nothing without its column."""
        arm = str(self._whole.arms[place])
        is_bare = arm.casefold() in ("yes", "no", "true", "false") or not arm[1:2].isalpha()
        return f"{self._treatment} = {arm}" if is_bare else arm

    def _name(self, scale: str) -> str:
        return f"{'Risk' if self._are_risks else 'Mean'} {scale}"

    def _header(self, name: str) -> str:
        return f"{name} ({numbers.percentage(self._level)} CI)"

    @property
    def _scales(self) -> list[str]:
        """A ratio of measurements means little."""
        return ["difference", "ratio"][: 1 + self._whole.outcome.counts_events]

    def _shown(self, figures: Any, scale: str) -> str:
        estimate, lower, upper = figures
        if scale == "ratio":
            return numbers.effect(np.log(estimate), np.log(lower), np.log(upper), True)
        if self._are_risks:
            return numbers.shares(estimate, lower, upper)
        decimals = numbers.decimals_for(10 * float(self.risks["std_error"].max()))
        middle, *ends = (numbers.fixed(each, decimals) for each in figures)
        return numbers.bracketed(middle, numbers.interval(*ends))

    def _counts(self, answer: Answer, group: int, arm: int) -> str:
        events = f"{numbers.whole(answer.events[group, arm])} / " * answer.outcome.counts_events
        return events + numbers.whole(answer.rows[group, arm])

    def _tables(self) -> list[PrintedTable]:
        whole, is_weighted = self._whole, self._question.method != "standardize"
        mean = "Risk" if self._are_risks else "Mean"
        header = [str(self._treatment), "Events / rows" if whole.outcome.counts_events else "Rows"]
        header += ["Effective rows"] * is_weighted + [self._header(mean)]
        arms = [
            Row(
                str(arm),
                [self._counts(whole, 0, at)]
                + [numbers.whole(whole.effective_rows[at])] * is_weighted
                + [self._shown(self.risks[_ENDS].iloc[at], "difference")],
            )
            for at, arm in enumerate(whole.arms)
        ]
        event = "" if whole.outcome.event in (None, 1, "1") else f" being {whole.outcome.event}"
        title = f"{mean} of {self._target}{event}, by {self._treatment}"
        tables = [PrintedTable(header, arms, "Arms", title), self._effects_table()]
        if self._within:
            tables += [self._subgroups_table(self._within, at) for at in range(1, len(whole.arms))]
        if is_weighted and len(whole.balance):
            tables.append(self._balance_table())
        return tables

    def _effects_table(self) -> PrintedTable:
        rows = []
        for at, arm in enumerate(self._whole.arms[1:]):
            own = [self._effects[scale].iloc[at] for scale in self._scales]
            cells = [
                self._shown(each[_ENDS], scale)
                for each, scale in zip(own, self._scales, strict=True)
            ]
            rows.append(Row(str(arm), [*cells, numbers.p_value(own[0]["p_value"])]))
        header = [
            str(self._treatment),
            *(self._header(self._name(each)) for each in self._scales),
            "p-value",
        ]
        notes = [*self._method_notes(), self.assumes, *self.notes]
        return PrintedTable(header, rows, "Effects", f"Against {self._arm(0)}", notes=notes)

    def _method_notes(self) -> Iterator[str]:
        question, whole = self._question, self._whole
        terms = question.propensity if question.method == "weight" else question.adjust
        if question.method == "doubly_robust" and question.propensity != terms:
            terms += f", and the treatment's model has {question.propensity}"
        if terms == "1":
            yield "Not adjusted."
        else:
            whom = _POPULATIONS[question.estimand].format(self._arm(1))
            yield f"{_METHODS[question.method]}, for {whom}."
            yield f"Adjusted for {terms.replace('`', '')}."
        errors = "Errors are robust"
        if whole.is_survey:
            errors = "Errors are linearised for a survey"
        elif whole.is_jackknifed:
            errors = "Errors are the jackknife's"
        errors += f", over {whole.clusters:,} clusters" if whole.clusters else ""
        yield f"{errors}. The p-value is of the difference."
        if whole.imputations > 1:
            yield f"{whole.imputations} imputations are pooled by Rubin's rules."

    def _subgroups_table(self, within: Answer, arm: int) -> PrintedTable:
        rows = [
            Row(
                str(group),
                [self._counts(within, at, arm), self._counts(within, at, 0)]
                + [self._shown(self._in_subgroup(at, arm, scale), scale) for scale in self._scales],
            )
            for at, group in enumerate(within.subgroups)
        ]
        p_values = self.interaction_p_value, self.ratio_interaction_p_value
        tests = list(map(numbers.p_value, p_values[: len(self._scales)]))
        rows.append(Row("p for interaction", ["", "", *tests]))
        treated, reference = self._arm(arm), self._arm(0)
        header = [
            str(self._by),
            treated,
            reference,
            *(self._header(self._name(e)) for e in self._scales),
        ]
        notes = ["The tests of interaction are of all the arms together."] * (len(within.arms) > 2)
        name = "Subgroups" + f" {arm}" * (arm > 1)
        return PrintedTable(
            header, rows, name, f"{treated} against {reference}, by {self._by}", notes=notes
        )

    def _in_subgroup(self, group: int, arm: int, scale: str) -> Any:
        assert self.by_group is not None
        place = group * (len(self.risks) - 1) + arm - 1
        return tuple(self.by_group[[scale, f"{scale}_lower", f"{scale}_upper"]].iloc[place])

    def _labelled_balance(self) -> pd.DataFrame:
        def labelled(name: str) -> str:
            column, bracket, level = name.partition("[")
            return self._labels.get(name) or self._labels.get(column, column) + bracket + level

        return self.balance().rename(index=labelled)

    def _balance_table(self) -> PrintedTable:
        figures = self._labelled_balance().itertuples()
        rows = [Row(name, list(map(numbers.unitless, both))) for name, *both in figures]
        note = f"Standardised differences from {self._arm(0)}. Under 0.1 is small."
        return PrintedTable(["", "Before", "After"], rows, "Balance", "Balance", notes=[note])

    def _forest(self, figure: str | None) -> Forest:
        scale = figure or self._scales[-1]
        if scale not in self._effects:
            raise OddsmithError(f"figure cannot be {figure!r}. Use 'difference' or 'ratio'.")
        lines = []
        for at in range(1, len(self.risks)):
            lines.append(ForestLine(f"{self._arm(at)} against {self._arm(0)}"))
            for place, group in enumerate(self._within.subgroups if self._within else ()):
                own = self._in_subgroup(place, at, scale)
                lines.append(ForestLine(f"{self._by}: {group}", own, self._shown(own, scale)))
            overall: Any = tuple(self._effects[scale][_ENDS].iloc[at - 1])
            lines.append(ForestLine("Overall", overall, self._shown(overall, scale), True))
        p_value = self.ratio_interaction_p_value if scale == "ratio" else self.interaction_p_value
        title = "" if np.isnan(p_value) else f"p for interaction: {numbers.p_value(p_value)}"
        is_ratio = scale == "ratio"
        axis = f"{self._name(scale).lower()} ({numbers.percentage(self._level)} interval)"
        return Forest(lines, axis, 1.0 * is_ratio, is_ratio, title)
