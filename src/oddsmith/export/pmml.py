"""A model as PMML 4.4: a card as a Scorecard, and any other as a RegressionModel."""

import math
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.export.pmml_fields import Fields, applied, element, spellings_of
from oddsmith.export.walk import outputs_of, require_reasons, through_link, walk_of
from oddsmith.result import card
from oddsmith.result.result import Result
from oddsmith.terms.algebra import LARGEST, ExportedColumn, Walk
from oddsmith.terms.columns.personal import OTHER
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.schema import inputs_of
from oddsmith.util.wording import quote
from oddsmith.version import __version__

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_pmml(model: Result, reasons: int, with_groups: bool) -> str:
    require_reasons(model, reasons)
    fields = Fields([*inputs_of(model.schema), *model.roles.columns])
    walk = walk_of(model, fields, with_groups)
    target, body = (_scorecard if model.scale else _regression)(model, fields, walk, reasons)
    inputs = [_data_field(name, *each) for name, each in fields.inputs.items()]
    names = [each.get("name") for each in (target, *inputs, *body.iter("OutputField"))]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise OddsmithError(f"PMML would have two fields named {quote(twice)}. Rename that column.")
    # A number beyond its interval has no score. Any label goes on to the model, which may know it.
    used = (
        element(
            "MiningField",
            name=name,
            invalidValueTreatment="returnInvalid" if kind == "double" else "asIs",
        )
        for name, (kind, _) in fields.inputs.items()
    )
    body.insert(
        0,
        element(
            "MiningSchema",
            element("MiningField", name=target.get("name"), usageType="target"),
            *used,
        ),
    )
    document = element(
        "PMML",
        element("Header", element("Application", name="oddsmith", version=__version__)),
        element("DataDictionary", target, *inputs, numberOfFields=len(inputs) + 1),
        body,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    indent(document, " ")
    if _NOT_IN_XML.search(text := tostring(document, "unicode")):
        raise OddsmithError(
            "A name or a label has a control character, which XML cannot hold. Remove it."
        )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _data_field(name: str, kind: str, source: ExportedColumn) -> Element:
    """To PMML, NaN is a value like any other unless it is declared to be missing."""
    absent: list[Any]
    if kind == "double":
        finite = element("Interval", closure="openOpen", leftMargin=-LARGEST, rightMargin=LARGEST)
        optype, valid = "continuous", [finite]
        absent = [math.nan, *source.absent_numbers]
    else:  # A caller's NaN arrives in a column of labels as this text.
        optype, valid = "categorical", []
        absent = ["", "NaN", *map(str, source.absent)]
    values = (element("Value", value=each, property="missing") for each in absent)
    return element("DataField", *valid, *values, name=name, optype=optype, dataType=kind)


def _output(name: str, *children: Element, kind: str = "double", **attributes: Any) -> Element:
    attributes.setdefault("feature", "transformedValue")
    optype = "continuous" if kind == "double" else "categorical"
    return element("OutputField", *children, name=name, optype=optype, dataType=kind, **attributes)


def _text(value: Any) -> Element:
    return element("Constant", text=str(value), dataType="string")


def _decision(model: Result) -> Element:
    other = model.classes[1 - model.outcome.event_place]
    is_event = applied("greaterOrEqual", f"p_{model.event}", model.threshold)
    return _output(
        "prediction", applied("if", is_event, _text(model.event), _text(other)), kind="string"
    )


def _regression(model: Result, fields: Fields, walk: Walk, reasons: int) -> tuple[Element, Element]:
    family = model.distribution

    def finite(value: Any) -> str:
        """The value, or missing if it is infinite, which would otherwise give a risk of 0 or 1."""
        is_finite = applied("lessThan", applied("abs", value), LARGEST)
        return fields.field(applied("if", is_finite, value, math.nan))

    def linked(predictor: Any) -> Any:
        return through_link(model, fields, finite(predictor))

    def table(value: Any, label: Any = None) -> Element:
        predictor = (
            []
            if value is None
            else [element("NumericPredictor", name=finite(value), coefficient=1.0)]
        )
        return element(
            "RegressionTable",
            *predictor,
            intercept=0.0,
            targetCategory=None if label is None else str(label),
        )

    outputs = [
        _output(f"p_{label}", feature="probability", value=str(label)) for label in model.classes
    ]
    method, prediction = (
        None,
        _output(
            "prediction", feature="predictedValue", kind="string" if model.classes else "double"
        ),
    )
    if model.outcome.is_ordered:
        shares = outputs_of(model, walk).probabilities
        method, tables = "simplemax", list(map(table, shares, model.classes))
    elif family.by_class:
        method, tables = (
            "softmax",
            list(map(table, map(walk.predictor, model.estimates), model.classes)),
        )
    elif family.has_event:
        score, other = walk.predictor(model.estimates), model.classes[1 - model.outcome.event_place]
        score = model.random_intercept.export(walk, score) if model.random_intercept else score
        method, tables, prediction = (
            "logit",
            [table(linked(score), model.event), table(None, other)],
            _decision(model),
        )
    else:
        tables = [table(linked(walk.predictor(model.estimates)))]
    classes = [element("Value", value=str(label)) for label in model.classes]
    optype, kind = ("categorical", "string") if classes else ("continuous", "double")
    return element("DataField", *classes, name=model.target, optype=optype, dataType=kind), element(
        "RegressionModel",
        element("Output", *outputs, *[prediction] * (not model.outcome.bands)),
        element("LocalTransformations", *fields.derived),
        *tables,
        functionName="classification" if classes else "regression",
        normalizationMethod=method,
    )


def _scorecard(model: Result, fields: Fields, walk: Walk, reasons: int) -> tuple[Element, Element]:
    scale, bins = card.scale_of(model), model.schema.bins
    if not bins:
        raise OddsmithError(
            "A card with no columns cannot be exported to PMML. Use its base points."
        )
    if model.roles.offset:
        raise OddsmithError("PMML's scorecard has no offset. Export this card as SQL or ONNX.")
    characteristics = []
    for places, mark, names in card.reasons_in(model):
        # An evaluator sums the losses that have one code. The first column's holds the sliver.
        marks = [card.best_points(model, at) for at in places[1:]]
        for place, own in zip(places, [mark - sum(marks), *marks], strict=True):
            term, points = bins[place], card.points_of(model, place).tolist()
            term.export(walk, np.ones(1))  # For its input alone.
            tests = _tests(term, model.settings.missing != "error", model.method == "penalized")
            attributes = (
                element(
                    "Attribute",
                    test,
                    partialScore=points[at],
                    reasonCode=names[0 if marks else at],
                )
                for at, test in tests
            )
            name = f"{term.column} points"
            characteristics.append(
                element("Characteristic", *attributes, name=name, baselineScore=own)
            )
    log_odds = applied("/", applied("-", "points", float(scale.offset)), float(scale.factor))
    outputs = [
        _output("points", feature="predictedValue"),
        _output(f"p_{model.event}", applied("/", 1.0, applied("+", 1.0, applied("exp", log_odds)))),
        _output(
            f"p_{model.classes[1 - model.outcome.event_place]}",
            applied("-", 1.0, f"p_{model.event}"),
        ),
        _decision(model),
    ]
    if scale.grades:
        cuts, (lowest, *grades) = scale.bands
        grade = _text(lowest)
        for cut, name in zip(cuts, grades, strict=True):
            grade = applied("if", applied("greaterOrEqual", "points", cut), _text(name), grade)
        outputs.append(_output("grade", grade, kind="string"))
    outputs += [
        _output(f"reason_{rank}", feature="reasonCode", rank=rank, kind="string")
        for rank in range(1, reasons + 1)
    ]
    return element(
        "DataField", name=f"score of {model.target}", optype="continuous", dataType="double"
    ), element(
        "Scorecard",
        element("Output", *outputs),
        element("Characteristics", *characteristics),
        functionName="regression",
        initialScore=card.card_records(model)[0]["points"],
        useReasonCodes=bool(reasons),
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="other",
    )


def _tests(term: Bins, fills: bool, takes_new: bool) -> Iterator[tuple[int, Element]]:
    """The predicate of each bin, with its place. The first that holds for a row is its bin."""

    def simple(operator: str, value: Any = None) -> Element:
        return element("SimplePredicate", field=term.column, operator=operator, value=value)

    if fills:
        yield len(term.evidence) - 1, simple("isMissing")
    if term.category is None:
        yield from (
            (at, simple("equal", code)) for at, code in enumerate(term.asked.special, term.real)
        )
        cuts, slots = term.stretches
        yield from (
            (at, simple("lessThan", float(cut))) for at, cut in zip(slots, cuts, strict=False)
        )
        yield slots[-1], simple("isNotMissing")
        return
    levels = [level for level in term.category.levels if level is not None]
    known = set(levels)
    for group in sorted(set(term.groups[: len(levels)])):
        own = (level for level, at in zip(levels, term.groups, strict=False) if at == group)
        tests = [simple("equal", each) for level in own for each in spellings_of(level, known)]
        yield (
            group,
            element("CompoundPredicate", *tests, booleanOperator="or") if tests[1:] else tests[0],
        )
    if term.category.pooled:
        yield term.groups[levels.index(OTHER)], simple("isNotMissing")
    elif takes_new:
        yield len(term.evidence), simple("isNotMissing")
