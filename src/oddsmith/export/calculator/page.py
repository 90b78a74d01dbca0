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
    column_points,
    loss_for,
    of_levels,
    offset_points,
    outputs_of,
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
    scale, bins, own = card.scale_of(model), model.schema.bins, column_points(model, walk)
    parts = [(card.BASE, card.card_records(model)[0]["points"])]
    parts += [(model.label_of(bins[at].column), points) for at, points in own.items()]
    reasons = []
    for reason in card.reasons_in(model):
        first = bins[reason.places[0]]
        slot = first.looked_up(walk, [1.0 * at for at in range(len(reason.names))])
        start, label = f"{first.column}: ", f"{model.label_of(first.column)}: "
        texts = [
            label + name.removeprefix(start) if name.startswith(start) else name
            for name in reason.names
        ]
        steps = map(program.place, (loss_for(reason, program, own), slot))
        reasons.append([*steps, texts])
    parts += [("Offset", points) for points in offset_points(model, walk)]
    return {
        "points": program.place(outputs.points),
        "decimals": 0 if scale.whole else 2,
        "parts": [(label, program.place(points)) for label, points in parts],
        "grade": outputs.grade and {"step": program.place(outputs.grade), "texts": scale.bands[1]},
        "reasons": reasons,
        "most_reasons": USUAL_REASONS,
    }
