"""Putting the page together, from the model's steps, its form and its captions."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
import numpy as np

from oddsmith.export.calculator import captions
from oddsmith.export.calculator.fields import fields_of
from oddsmith.export.calculator.program import Program, interval_ends
from oddsmith.export.walk import (
    Outputs,
    of_levels,
    offset_points,
    outputs_of,
    reasons_of,
    walk_of,
)
from oddsmith.result import card
from oddsmith.result.card import USUAL_REASONS
from oddsmith.result.result import Result
from oddsmith.terms.algebra import Walk
from oddsmith.version import __version__

_SCRIPTS = "program.js", "numerals.js", "page.js"


def to_calculator(model: Result, with_groups: bool = False) -> str:
    walk = walk_of(model, program := Program(), with_groups)
    outputs, decisions = outputs_of(model, walk), captions.decisions(model)
    scores = [walk.predictor(row) for row in np.atleast_2d(model.estimates)]
    shown = _shown(model, program, outputs, scores)
    ends = interval_ends(model, walk, program, scores, list(shown.values()))
    compared = {} if model.scale else _compared(model, program, scores)
    fields = fields_of(model, program)
    data = {
        "results": [
            {"name": name, "steps": list(map(program.place, (value, *own)))}
            for (name, value), own in zip(shown.items(), ends, strict=True)
        ],
        "are_probabilities": model.outcome.mean_column == "risk",
        "effects_are_ratios": bool(model.outcome.ratio),
        "are_ordered": model.outcome.is_ordered,
        "compared": list(map(program.place, compared.values())),
        "decision": decisions and {"step": program.place(outputs.prediction), "texts": decisions},
        "card": _card(model, walk, program, outputs) if model.scale else None,
        "fields": msgspec.to_builtins(fields),
        "steps": program.steps,
    }
    folder = files(__package__)
    parts = "\n".join(folder.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    script = f'(() => {{\n"use strict";\n{parts}}})();'  # They share a scope, and leave no globals.
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return environment.get_template("page.html").render(
        heading=captions.heading(model),
        meaning=captions.meaning(model, with_groups),
        identity=captions.identity(model),
        facts=captions.facts(model),
        comparison=captions.comparison(model),
        names=list(shown),
        compared=list(compared),
        has_intervals=any(ends),
        is_card=bool(model.scale),
        fields=fields,
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _shown(model: Result, program: Program, outputs: Outputs, scores: list[Any]) -> dict[str, Any]:
    """By name, the one result or the probability of each class."""
    if not model.distribution.has_classes:
        return {captions.heading(model): outputs.prediction}
    if model.distribution.has_event:
        return {captions.heading(model): outputs.probabilities[model.outcome.event_place]}
    if model.outcome.bands:
        outputs = of_levels(program, scores[0], model.estimates[model.outcome.band_cuts].tolist())
    return dict(zip(map(str, model.outcome.judged.classes), outputs.probabilities, strict=True))


def _compared(model: Result, program: Program, scores: list[Any]) -> dict[str, Any]:
    """The scores on which effects add up. Several classes have one each against the reference."""
    if not model.distribution.by_class:
        return {"": scores[0]}
    place = model.outcome.reference_place
    return {
        f"{label} against {model.classes[place]}": program.apply("-", scores[at], scores[place])
        for at, label in enumerate(model.classes)
        if at != place
    }


def _card(model: Result, walk: Walk, program: Program, outputs: Outputs) -> dict[str, Any]:
    scale, (reasons, names) = card.scale_of(model), reasons_of(model, walk, USUAL_REASONS)
    parts = [(card.BASE, card.card_records(model)[0]["points"])]
    for at, bins in model.schema.bins.items():
        label, start = model.label_of(bins.column), f"{bins.column}: "
        parts.append((label, bins.looked_up(walk, card.points_of(model, at).tolist())))
        names = [
            f"{label}: {name.removeprefix(start)}" if name and name.startswith(start) else name
            for name in names
        ]
    parts += [("Offset", points) for points in offset_points(model, walk)]
    return {
        "points": program.place(outputs.points),
        "decimals": 0 if scale.whole else 2,
        "parts": [(label, program.place(points)) for label, points in parts],
        "grade": outputs.grade and {"step": program.place(outputs.grade), "texts": scale.bands[1]},
        "reasons": {"steps": list(map(program.place, reasons)), "texts": names},
    }
