"""The report's section on the rows: the development rows and any test rows, side by side."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from oddsmith.analysis.description import Makeup, level_names
from oddsmith.analysis.effects import spelt
from oddsmith.linalg.arrays import Floats
from oddsmith.report import numbers
from oddsmith.report.facts import event_of
from oddsmith.report.page.blocks import Section
from oddsmith.report.page.subject import Subject
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.terms.columns.inputs import Input

_MOST_LEVELS = 15


def rows_section(subject: Subject) -> Section:
    makeups = list(subject.makeups.values())
    rows = [Row("Rows", [numbers.whole(each.rows) for each in makeups])]
    if any(each.total[0] != each.rows for each in makeups):
        name = "Cases, by their frequencies" if subject.model.roles.others is None else "Trials"
        rows.append(Row(name, [numbers.whole(each.total[0]) for each in makeups]))
    rows += _outcome(subject, makeups)
    for column in subject.described:
        rows += _column(subject, column, makeups)
    header = ["", *(f"{kind.capitalize()} rows" for kind in subject.makeups)]
    return Section("The rows", [PrintedTable(header, rows, name="Data", notes=[*_notes(subject)])])


def _outcome(subject: Subject, makeups: list[Makeup]) -> Iterator[Row]:
    model, target, event = subject.model, subject.target, event_of(subject.model.outcome)
    if event is not None:
        name = f"Events ({target} is {event})" if model.roles.others is None else "Events"
        yield Row(name, [_count_and_share(each.outcomes[:, 0], each.total[1]) for each in makeups])
    elif model.outcome.classes:
        yield Row(target)
        classes = list(map(str, model.outcome.judged.classes))
        yield from _levels(classes, [each.outcomes for each in makeups])
    else:
        yield Row(f"{target}, median (quartiles)", _medians(model.target, makeups, None))


def _column(subject: Subject, column: Input, makeups: list[Makeup]) -> Iterator[Row]:
    label, gaps = subject.model.label_of(column.name), list(_gaps(column, makeups))
    if column.name in makeups[0].quartiles:
        as_date = partial(spelt, column) if column.dates else None
        yield Row(f"{label}, median (quartiles)", _medians(column.name, makeups, as_date))
    elif column.kind != "text":
        yield Row(label)
        tallies = [each.levels[column.name] for each in makeups]
        yield from _levels(_names_of_levels(subject, column), tallies)
    elif gaps:
        yield Row(f"{label} (free text)")
    yield from gaps


def _names_of_levels(subject: Subject, column: Input) -> list[str]:
    """Of a category, or of a number that has two values. The last is for any other value."""
    pair = subject.frame.two_values(column.name) if column.kind == "number" else None
    if not pair:
        return [*level_names(column), "any other label"]
    names = ["no", "yes"] if pair == (0, 1) else [spelt(column, value) for value in pair]
    return [*names, "any other value"]


def _gaps(column: Input, makeups: list[Makeup]) -> Iterator[Row]:
    """The missing values and each special code, if any row has them."""
    notation = column.notation
    codes = map(notation.spelt, column.special)
    names = [notation.spelt(None)]
    names += (code if code in notation.words else f"code {code}" for code in codes)
    for at, name in enumerate(names):
        tallies = [(each.gaps[column.name][:, at], each.offered[1]) for each in makeups]
        if any(tally[0] for tally, _ in tallies):
            yield Row(name, [_count_and_share(*each) for each in tallies], indented=True)


def _levels(names: list[str], tallies: list[Floats]) -> Iterator[Row]:
    """Of very many levels, only those that are commonest in the first tally are named.

    Shares are of the rows that have a value.
    """
    present = np.flatnonzero(sum(tally[0] for tally in tallies))
    commonest = np.argsort(-tallies[0][0, present].round(6), kind="stable")
    # A line that says "1 more level" may as well name it.
    most = len(present) if len(present) == _MOST_LEVELS + 1 else _MOST_LEVELS
    # The last level may be of values that the model does not know, which a reader must not miss.
    shown = np.union1d(present[commonest[:most]], present[present == len(names) - 1])
    groups = [(names[at], [at]) for at in shown]
    rest = np.setdiff1d(present, shown)
    if len(rest):
        groups.append((f"{len(rest):,} more levels", rest.tolist()))
    for name, places in groups:
        cells = [_count_and_share(each[:, places].sum(axis=1), each[1].sum()) for each in tallies]
        yield Row(name, cells, indented=True)


def _count_and_share(tally: Floats, total_weight: float) -> str:
    cases, weight = tally
    share = numbers.share(weight / total_weight) if total_weight else ""
    return numbers.bracketed(numbers.whole(cases), share)


def _medians(name: str, makeups: list[Makeup], as_date: Callable[[float], str] | None) -> list[str]:
    """Each with its quartiles, to as many decimals as show three digits of their spread."""
    quartiles = np.array([each.quartiles[name] for each in makeups])
    known, decimals = quartiles[~np.isnan(quartiles)], 0
    if (known % 1).any():
        spread = np.ptp(known) or np.abs(known).max()
        decimals = max(2 - math.floor(math.log10(spread)), 0)

    def shown(value: float) -> str:
        if as_date and not math.isnan(value):
            return as_date(value)
        return numbers.fixed(value, decimals)

    return [
        numbers.bracketed(shown(median), f"{shown(low)} to {shown(high)}")
        for median, low, high in quartiles.tolist()
    ]


def _notes(subject: Subject) -> Iterator[str]:
    model, frame, makeups = subject.model, subject.frame, subject.makeups
    with_gaps = {
        kind for kind, own in makeups.items() if any(tally[0, 0] for tally in own.gaps.values())
    }
    if subject.described and not with_gaps:
        yield "No value of a predictor is missing."
    if with_gaps and makeups[subject.kind_of_rows].levels:
        yield "The shares of levels are of the rows that have a value."
    if frame.is_own and model.statistics.incomplete:
        yield (
            f"Development rows with a missing predictor ({model.statistics.incomplete:,}) were "
            "left out of the fit and its validation. They count here only among the missing values."
        )
    if model.pooling and "development" in with_gaps:
        yield (
            "Gaps in the development rows were imputed. This table is of the values that were "
            "known."
        )
    if "test" in with_gaps:
        yield (
            "Test rows with gaps count in the performance, and are scored as any new row with a "
            "gap would be."
        )
    if frame.is_sampled:
        yield "Counts are unweighted. Shares and quartiles carry any sampling weights."
    if frame.population or (subject.test and subject.test.population):
        yield (
            "This table is of the rows as they were drawn, before any weighting to the "
            "population's event rate."
        )
    if len(frame.inputs) > len(subject.described):
        yield f"These are the first {len(subject.described)} of {len(frame.inputs):,} columns."
    if "test" in makeups:
        tested = subject.test or frame
        yield from (f"Test rows: {subject.labelled_sentence(note)}" for note in tested.notes)
