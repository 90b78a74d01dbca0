"""A scorecard with some of its bins' points set by hand."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.analysis.recalibration import derived, was_given_its_mean
from oddsmith.errors import OddsmithError
from oddsmith.io.columns import label_key, match_labels
from oddsmith.io.table import name_key
from oddsmith.options import require
from oddsmith.options.entry import is_number
from oddsmith.result.card import scale_of
from oddsmith.result.result import Result
from oddsmith.terms.algebra import iso_days
from oddsmith.terms.kinds.bins import Bins
from oddsmith.util.wording import listing, quote, suggestion

_BY_HAND, _MOST_POINTS = "points were set by hand", 1e6


def with_overrides(card: Result, given: Mapping[str, Mapping[Any, float]]) -> Result:
    scale, bins = scale_of(card), dict(card.schema.bins)
    is_nested = isinstance(given, Mapping) and all(isinstance(e, Mapping) for e in given.values())
    require(is_nested and any(given.values()), "points", given, "{'column': {'bin': points}}")
    places = {name_key(term.column): at for at, term in bins.items()}
    for column, own in given.items():
        if (place := places.get(name_key(str(column)))) is None:
            hint = suggestion(str(column), [term.column for term in bins.values()], "columns")
            raise OddsmithError(f"The card has no column {quote(column)}. {hint}")
        term, factor = bins[place], -scale.factor * float(card.estimates[place])
        if not factor:
            raise OddsmithError(f"{quote(column)} gives no points to change. Fit the card again.")
        evidence = {at: points / factor for at, points in _by_bin(term, own, scale.whole).items()}
        overrides = tuple(sorted((dict(term.overrides) | evidence).items()))
        term = changed(term, overrides=overrides, rounded=())
        bins[place] = term.with_whole_points(factor) if scale.whole else term
    edited = iter(bins.values())
    terms = [next(edited) if isinstance(term, Bins) else term for term in card.schema.terms]
    how = card.derivation or "fitted"
    if not (last := how.rpartition("; then ")[2]).startswith(_BY_HAND):
        how += f"; then {_BY_HAND}" + ", which moves that mean" * was_given_its_mean(last)
    done = derived(card, card.estimates, replace(card.statistics, is_outdated=True), how)
    # The training rows' scores have changed, and only the rows themselves could say how.
    baseline = card.baseline and replace(card.baseline, scores=(), population=None)
    return replace(done, schema=card.schema.changed(terms=terms), baseline=baseline)


def _by_bin(term: Bins, given: Mapping[Any, float], are_whole: bool) -> dict[int, float]:
    found: dict[int, float] = {}
    for name, points in given.items():
        is_sound = is_number(points, -_MOST_POINTS, _MOST_POINTS) and not (are_whole and points % 1)
        require(
            is_sound,
            "A bin's points",
            points,
            f"a {'whole ' * are_whole}number within a million of 0",
        )
        if found.setdefault(at := _bin_named(term, name), points) != points:
            raise OddsmithError(
                f"{quote(term.column)} has one bin for {quote(term.bin_names[at])}, and it was "
                "given different points. To part it, fit the card with your own bins."
            )
    return found


def _bin_named(term: Bins, name: Any) -> int:
    """The bin that has this name, or that holds this label or number. `None` is a gap."""
    names = {each: at for at, each in enumerate(term.bin_names)}
    if term.category:
        names |= {label: at for at, labels in enumerate(term.members) for label in labels}
    else:
        names |= {each: at for each, at in term.exact_ranges if at < term.real}
    # A card adds any values that were declared missing to the name of that line.
    if name is None or str(name).startswith(f"{term.bin_names[-1]}, or "):
        return len(term.evidence) - 1
    if (place := match_labels([name], list(names))[0]) is not None:
        return list(names.values())[place]
    value = iso_days(str(name).replace(" ", "T")) if term.dates else label_key(name)
    if not term.category and not isinstance(value, str) and np.isfinite(value):
        places, far = term.placed(values := np.array([value], dtype=float))
        if far is None and term.beyond(term.suspect, values, places) is None:
            return int(places[0])
    raise OddsmithError(
        f"{quote(term.column)} has no bin {quote(name)}. Choose from {listing(term.bin_names, 20)}."
    )
