"""Who is in the rows: the development rows and any test rows, side by side."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from oddsmith.analysis.makeup import Makeup, level_names
from oddsmith.analysis.overview import spelt
from oddsmith.linalg.arrays import Floats
from oddsmith.report.page import numbers
from oddsmith.report.page.blocks import Section, Table, holding, level
from oddsmith.report.page.subject import Subject
from oddsmith.terms.inputs import Input

_MOST_LEVELS = 15


def rows(subject: Subject) -> Section:
    makeups = list(subject.makeups.values())
    header = ["", *(f"{name.capitalize()} rows" for name in subject.makeups)]
    lines = [header, ["Rows", *(numbers.whole(each.rows) for each in makeups)]]
    if any(each.total[0] != each.rows for each in makeups):
        name = "Cases, by their frequencies" if subject.model.roles.others is None else "Trials"
        lines.append([name, *(numbers.whole(each.total[0]) for each in makeups)])
    lines += _outcome(subject, makeups)
    for each in subject.described:
        lines += _column(subject, each, makeups)
    return Section("The rows", [Table("Data", "", "", lines, _notes(subject))])


def _counted(tally: Floats, out_of: float) -> str:
    share = numbers.share(tally[1] / out_of) if out_of else ""
    return numbers.with_span(numbers.whole(tally[0]), share)


def _levels(names: list[str], tallies: list[Floats]) -> Iterator[list[str]]:
    """Of very many, the commonest in the first rows. Shares are of the rows that have a value."""
    present = np.flatnonzero(sum(each[0] for each in tallies))
    commonest = np.argsort(-tallies[0][0, present].round(6), kind="stable")
    shown = np.sort(present[commonest[: _MOST_LEVELS + (len(present) == _MOST_LEVELS + 1)]])
    # The last may be of the values that the model does not know, which a reader must not miss.
    shown = np.union1d(shown, present[present == len(names) - 1])
    groups = [(names[at], [at]) for at in shown]
    if len(rest := np.setdiff1d(present, shown)):
        groups.append((f"{len(rest):,} more levels", rest.tolist()))
    for name, places in groups:
        cells = (_counted(each[:, places].sum(axis=1), each[1].sum()) for each in tallies)
        yield [level(name), *cells]


def _medians(name: str, makeups: list[Makeup], as_date: Callable[[float], str] | None) -> list[str]:
    marks = np.array([each.quartiles[name] for each in makeups])
    known = marks[~np.isnan(marks)]
    spread = float(np.ptp(known) or np.abs(known).max()) if len(known) else 0.0
    digits = max(2 - math.floor(math.log10(spread)), 0) if (known % 1).any() else 0

    def shown(value: float) -> str:
        return as_date(value) if as_date and not math.isnan(value) else numbers.fixed(value, digits)

    return [
        numbers.with_span(shown(median), f"{shown(low)} to {shown(high)}")
        for median, low, high in marks.tolist()
    ]


def _outcome(subject: Subject, makeups: list[Makeup]) -> Iterator[list[str]]:
    model, target = subject.model, subject.target
    if not model.distribution.has_classes:
        yield [f"{target}, median (quartiles)", *_medians(model.target, makeups, None)]
    elif model.distribution.has_event:
        name = "Events" + f" ({target} is {model.event})" * (model.roles.others is None)
        yield [name, *(_counted(each.outcomes[:, 0], each.total[1]) for each in makeups)]
    else:
        yield [target]
        classes = list(map(str, model.outcome.judged.classes))
        yield from _levels(classes, [each.outcomes for each in makeups])


def _column(subject: Subject, each: Input, makeups: list[Makeup]) -> Iterator[list[str]]:
    label, gaps = subject.model.label_of(each.name), [own.gaps[each.name] for own in makeups]
    codes = (each.notation.spelt(code) for code in each.special)
    names = [each.notation.spelt(None)]
    names += [code if code in each.notation.words else f"code {code}" for code in codes]
    apart = [
        [level(name), *(_counted(own.gaps[each.name][:, at], own.offered[1]) for own in makeups)]
        for at, name in enumerate(names)
        if any(own[0, at] for own in gaps)
    ]
    if each.name in makeups[0].quartiles:
        medians = _medians(each.name, makeups, (lambda at: spelt(each, at)) if each.dates else None)
        yield [f"{label}, median (quartiles)", *medians]
    elif each.kind == "text":
        yield from [[f"{label} (free text)"]] * bool(apart)
    else:
        pair = subject.study.two_values(each.name) if each.kind == "number" else None
        levels = [spelt(each, at) for at in pair] if pair else level_names(each)
        levels = ["no", "yes"] if pair == (0, 1) else levels
        yield [label]
        other = f"any other {'value' if pair else 'label'}"
        yield from _levels([*levels, other], [own.levels[each.name] for own in makeups])
    yield from apart


def _notes(subject: Subject) -> list[str]:
    model, study, makeups = subject.model, subject.study, subject.makeups
    gapped = {
        name for name, own in makeups.items() if any(tally[0, 0] for tally in own.gaps.values())
    }
    left_out, columns = model.statistics.incomplete * study.is_own, len(study.inputs)
    notes = {
        "No value of a predictor is missing.": subject.described and not gapped,
        "The shares of levels are of the rows that have a value.": gapped
        and makeups[subject.kind_of_rows].levels,
        f"Development rows with a missing predictor ({left_out:,}) were left out of the fit and "
        "its validation. They count here only among the missing values.": left_out,
        "Gaps in the development rows were imputed. This table is of the values that were "
        "known.": model.pooling and "development" in gapped,
        "Test rows with gaps count in the performance, and are scored as any new row with a gap "
        "would be.": "test" in gapped,
        "Counts are unweighted. Shares and quartiles carry any sampling weights.": study.is_sampled,
        "This table is of the rows as they were drawn, before any weighting to the population's "
        "event rate.": (subject.test or study).population or study.population,
        f"These are the first {len(subject.described)} of {columns:,} columns.": columns
        > len(subject.described),
    }
    tested = subject.test or (study if subject.kind_of_rows == "test" else None)
    on_test = [f"Test rows: {subject.sentence(note)}" for note in tested.notes] if tested else []
    return [*holding(notes), *on_test]
