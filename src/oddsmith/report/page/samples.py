"""A scorecard's development and test rows side by side: as a whole, and bin by bin."""

import textwrap
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from oddsmith.analysis.bin_rates import bin_counts
from oddsmith.analysis.evaluation import evaluate
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import TITLES
from oddsmith.report import numbers
from oddsmith.report.page.blocks import Pictures, Section
from oddsmith.report.page.pictures import Picture, picture
from oddsmith.report.page.subject import Subject
from oddsmith.report.plots.drawing import EVENT, GUIDE, INK, as_percentages, legend, shortened
from oddsmith.report.tables import Charted, PrintedTable, Row

_FIGURES = "gini", "ks", "auc", "calibration_slope", "observed_expected"
_MOST_CHARTS, _MOST_BINS_DRAWN = 60, 40


def samples_section(subject: Subject) -> Section | None:
    if not (subject.model.scale and subject.test):
        return None
    samples = evaluate(subject.frame), subject.performance.scored
    first, second = map(_figures, samples)
    rows = [Row(name, [value, second[name]]) for name, value in first.items()]
    for name in _FIGURES:
        before, after = (getattr(each, name) for each in samples)
        cells = [_with_interval(each, name) for each in samples]
        rows.append(Row(TITLES[name], [*cells, numbers.unitless(after - before)]))
    notes = ["Intervals are at 95%."]
    if subject.frame.is_own:
        notes.append("The card was made on the development rows, so their figures flatter it.")
    if subject.frame.population:
        rate = numbers.share(subject.frame.population[0])
        notes.append(f"The {subject.kind_of_rows} rows are weighted to a bad rate of {rate}.")
    header = ["", subject.kind_of_rows.capitalize(), "Test", "Change"]
    return Section("The two samples", [PrintedTable(header, rows, "Samples", notes=notes)])


def _figures(scored: Binary) -> dict[str, str]:
    rate = float(np.average(scored.response, weights=scored.weights))
    return {
        "Rows": numbers.whole(scored.rows),
        "Bad rate": numbers.share(rate),
        "Mean risk": numbers.share(rate / (scored.observed_expected or np.nan)),
    }


def _with_interval(scored: Binary, name: str) -> str:
    ends = scored.interval("auc" if name == "gini" else name)
    if not ends:
        return numbers.unitless(getattr(scored, name))
    lower, upper = (2 * end - 1 for end in ends) if name == "gini" else ends
    return numbers.with_interval(getattr(scored, name), lower, upper)


def bins_section(subject: Subject) -> Section | None:
    model, frames = subject.model, {subject.kind_of_rows: subject.frame}
    if not (model.scale and model.schema.bins):
        return None
    frames |= {"test": subject.test} if subject.test else {}
    rows, columns = [], []
    for term, *counts in zip(
        model.schema.bins.values(), *map(bin_counts, frames.values()), strict=True
    ):
        sizes, events = np.transpose(counts, (1, 0, 2))
        shown = np.flatnonzero(sizes.any(axis=0))
        with np.errstate(invalid="ignore"):
            shares, rates = (
                (sizes / sizes.sum(axis=1)[:, None])[:, shown],
                (events / sizes)[:, shown],
            )
        label, names = model.label_of(term.column), [term.slot_names[at] for at in shown]
        rows.append(Row(label))
        for name, figures in zip(names, np.vstack([shares, rates]).T, strict=True):
            rows.append(Row(shortened(name, 200), list(map(numbers.share, figures)), indented=True))
        columns.append((label, names, shares, rates))

    def charts() -> Iterator[Picture]:
        for label, names, *figures in columns[:_MOST_CHARTS]:
            if len(names) <= _MOST_BINS_DRAWN:
                draw = partial(_draw, list(frames), names, *figures)
                yield from picture(label, "", draw, height=0.9 + 0.3 * len(names))

    of_rows, of_bads = ([f"{what}, {name}" for name in frames] for what in ("Rows", "Bad rate"))
    table = PrintedTable(
        ["Bin", *of_rows, *of_bads],
        rows,
        name="Bins",
        title="Each bin's share of the rows, and its bad rate",
        heading_column="Column",
        charted=Charted(of_rows, of_bads),
    )
    scope = "Dots are each bin's bad rate, on the lower axis. Bars are its share of the rows."
    return Section("The bins", [Pictures("", scope, charts()), table])


def _draw(samples: list[str], names: list[str], shares: Floats, rates: Floats, ax: Axes) -> None:
    places, height, dots = np.arange(len(names)), 0.8 / len(samples), []
    top = ax.twiny()  # Bad rates may be far smaller than shares, so each has its own axis.
    for at, color in enumerate((INK, EVENT)[: len(samples)]):
        own = places + (at + 0.5) * height - 0.4
        top.barh(own, shares[at], height, color=color, alpha=0.2)
        dots += ax.plot(rates[at], own, "o", color=color, markersize=4, clip_on=False)
    labels = (
        textwrap.fill(shortened(name, 38), 20, max_lines=2, placeholder="…") for name in names
    )
    ax.set_yticks(places, list(labels), parse_math=False, fontsize=8)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlim=(0, None))
    ax.grid(axis="x", color=GUIDE, alpha=0.2)
    as_percentages(ax.xaxis, top.xaxis)
    top.tick_params(colors=GUIDE)
    legend(ax, dots, [f"{name} rows" for name in samples])
