"""A model as an ONNX graph in float64.

Anything that it cannot score, such as a new level, gives NaN.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.output.exporting import class_scores, points, predictors
from oddsmith.output.onnx_labels import Patterns
from oddsmith.output.spellings import DOUBT, Spellings
from oddsmith.result.result import Result
from oddsmith.terms.algebra import LARGEST, Source
from oddsmith.terms.inputs import inputs_of
from oddsmith.version import __version__

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise OddsmithError("ONNX needs the onnx extra: pip install '.[onnx]' in the clone.") from None

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "negate": "Neg"}
_OPERATORS |= {"log": "Log", "exp": "Exp", "sqrt": "Sqrt", "abs": "Abs"}
_TESTS = {"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual", "==": "Equal"}
# The patterns of more levels would take a runtime too long to compile.
_MOST_RESPELT = 10_000
_OUTPUTS = ("probabilities", "prediction", "points")


class _Graph:
    """A value is the name of a tensor with one column."""

    name = "ONNX"

    def __init__(self, columns: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: dict[str, int] = {}
        self.word_codes: dict[str, str] = {}
        """What to feed for each word that training had among numbers."""
        self._made: dict[object, str] = {}
        self._places: dict[object, str] = {}
        self._prefix = "_"
        while any(column.startswith(self._prefix) for column in columns):
            self._prefix += "_"

    def node(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        key = operator, tuple(names), output, repr(attributes)
        if key not in self._made:
            self._made[key] = output or f"{self._prefix}{len(self.nodes)}"
            domain = "ai.onnx.ml" if operator == "LabelEncoder" else ""
            self.nodes.append(
                helper.make_node(operator, names, [self._made[key]], domain=domain, **attributes)
            )
        return self._made[key]

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        if np.ndim(value) == 0 and repr(value) in self._made:
            return self._made[repr(value)]
        self._made[repr(value) if np.ndim(value) == 0 else name] = name
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def input(self, column: str, kind: int) -> str:
        if column in _OUTPUTS or self.inputs.setdefault(column, kind) != kind:
            raise OddsmithError(
                f"ONNX cannot take the column {column!r} as it is used. Rename or copy it."
            )
        return column

    def number(self, source: Source, missing: Any, usual: Any, codes: Mapping[float, Any]) -> str:
        value = self.input(source.column, TensorProto.DOUBLE)
        for word, code in source.notation.codes.items():
            self.word_codes[f"{source.column}[{word}]"] = repr(code)
        found = value if usual is None else usual
        found = self.node(
            "Where", self.node("Less", self.node("Abs", value), LARGEST), found, math.nan
        )
        for code, instead in {**codes, **dict.fromkeys(source.absent_numbers, missing)}.items():
            found = self.node("Where", self.node("Equal", value, code), instead, found)
        return self.node("Where", self.node("IsNaN", value), missing, found)

    def named(self, values: Sequence[Any]) -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> str:
        node, first = self.node, operands[0]
        if operator == "^":  # Any power of 1 would be 1, and so would the zeroth power of NaN.
            return self._if_known(operands, node("Pow", *operands))
        if operator in _OPERATORS:
            return node(_OPERATORS[operator], *operands)
        if operator in ("log2", "log10"):
            return node("Div", node("Log", first), math.log(int(operator[3:])))
        if operator == "log1p":
            return node("Log", node("Add", first, 1.0))
        if operator in ("max", "min"):  # A NaN fails the test, and so is passed on.
            return node(
                "Where",
                node("Less" if operator == "max" else "Greater", *operands),
                operands[1],
                first,
            )
        if operator in _TESTS:
            holds = node(_TESTS[operator], *operands)
        elif operator == "!=":
            holds = node("Not", node("Equal", *operands))
        else:
            zeros = [node("Equal", each, 0.0) for each in operands]
            holds = (
                zeros[0]
                if operator == "!"
                else node("Not", node("Or" if operator == "&" else "And", *zeros))
            )
        return self._if_known(operands, node("Cast", holds, to=TensorProto.DOUBLE))

    def _if_known(self, operands: Sequence[Any], value: str) -> str:
        unknown = self.node("IsNaN", self.total([self.node("Abs", each) for each in operands]))
        return self.node("Where", unknown, math.nan, value)

    def total(self, parts: Sequence[Any]) -> str:
        return self.node("Sum", *(parts or [0.0]))

    def by_level(self, source: Source, values: dict[str, Any], missing: Any, other: Any) -> str:
        if (key := (source, *values)) not in self._places:
            self._places[key] = self._place(source, Spellings(source, list(values)))
        place, choices = self._places[key], [*values.values(), missing, other, math.nan]
        chosen = self.node(
            "Gather", np.array([0.0 if isinstance(each, str) else each for each in choices]), place
        )
        for at, each in enumerate(choices):
            if isinstance(each, str):
                chosen = self.node("Where", self.node("Equal", place, np.int64(at)), each, chosen)
        return chosen

    def _place(self, source: Source, spellings: Spellings) -> str:
        node, cells = self.node, self.input(source.column, TensorProto.STRING)
        usual = spellings.folded | {level: at for at, level in enumerate(spellings.levels)}
        place = node(
            "LabelEncoder",
            cells,
            keys_strings=list(usual),
            values_int64s=list(usual.values()),
            default_int64=DOUBT,
        )
        if len(spellings.levels) > _MOST_RESPELT:
            return place
        # Patterns are slow, so they see only the cells that are spelt in some other way.
        rows = node("Transpose", node("NonZero", node("Equal", place, np.int64(DOUBT))))
        others, patterns = node("GatherND", cells, rows), Patterns(spellings)
        doubtful = node("RegexFullMatch", others, pattern=f"(?s).*[{spellings.doubtful}].*")
        found = node("Where", doubtful, np.int64(DOUBT), np.int64(spellings.new))
        for group in reversed(list(patterns.groups())):
            # One pattern for each bit of a match's number, and not one for each level.
            number = node("Identity", np.int64(0))
            for bit in (1 << shift for shift in range(len(group).bit_length())):
                having = [each for at, each in enumerate(group, start=1) if at & bit]
                matched = node("RegexFullMatch", others, pattern=patterns.any_of(having))
                number = node("Add", number, node("Where", matched, np.int64(bit), np.int64(0)))
            places = node("Gather", np.array([DOUBT, *group.values()], np.int64), number)
            found = node("Where", node("Equal", number, np.int64(0)), found, places)
        return node("ScatterND", place, rows, found)

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        chosen = self.node("Identity", values[0])
        for cut, each in zip(cuts, values[1:], strict=True):
            chosen = self.node("Where", self.node("GreaterOrEqual", value, cut), each, chosen)
        for code, each in codes.items():
            chosen = self.node("Where", self.node("Equal", value, code), each, chosen)
        return chosen


def to_onnx(model: Result) -> Any:
    offset, inputs = model.roles.offset, inputs_of(model.schema)
    graph = _Graph([*inputs, *(offset.columns if offset else ())])
    scores = predictors(model, graph)
    for each in inputs.values():  # Also those with no effect, so that the inputs are the model's.
        graph.input(each.name, TensorProto.DOUBLE if each.kind == "number" else TensorProto.STRING)
    if not graph.inputs:
        raise OddsmithError(
            "A model with no columns cannot be exported to ONNX. Use its intercept."
        )
    rows = graph.node("Shape", next(iter(graph.inputs)))
    scores = [graph.node("Where", graph.node("IsInf", each), math.nan, each) for each in scores]
    scores = [graph.node("Expand", score, rows) for score in scores]

    outputs = [("prediction", TensorProto.DOUBLE, 1)]
    if not model.distribution.has_classes:
        graph.node("Identity", scores[0], output="prediction")
    else:
        outputs = _classified(model, graph, scores)
    inputs_ = [
        helper.make_tensor_value_info(name, kind, ["rows", 1])
        for name, kind in graph.inputs.items()
    ]
    outputs_ = [
        helper.make_tensor_value_info(name, kind, ["rows", width]) for name, kind, width in outputs
    ]
    made = helper.make_model(
        helper.make_graph(graph.nodes, "oddsmith", inputs_, outputs_, graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=9,
        producer_name="oddsmith",
        producer_version=__version__,
    )
    helper.set_model_props(made, graph.word_codes)
    return made


def _classified(model: Result, graph: _Graph, scores: list[str]) -> list[tuple[str, Any, int]]:
    node, classes, first = graph.node, model.classes, scores[0]
    scores = class_scores(model, scores, node("Mul", first, 0.0) if not scores[1:] else None)
    joined = node("Concat", *scores, axis=1)
    unknown = node("IsNaN", node("Mul", graph.total(scores), 0.0))
    shares = node(
        "Where", unknown, math.nan, node("Softmax", joined, axis=1), output="probabilities"
    )
    if model.distribution.has_event:
        event = model.outcome.event_place
        called = node(
            "GreaterOrEqual", node("Gather", shares, np.array([event]), axis=1), model.threshold
        )
        place = node("Where", called, np.int64(event), np.int64(1 - event))
    else:
        place = node("ArgMax", joined, axis=1)
    labels = np.array([*map(str, classes), ""], dtype=object)
    node(
        "Gather", labels, node("Where", unknown, np.int64(len(classes)), place), output="prediction"
    )
    outputs = [
        ("probabilities", TensorProto.DOUBLE, len(classes)),
        ("prediction", TensorProto.STRING, 1),
    ]
    if model.scale:
        node("Identity", points(model, graph, first), output="points")
        outputs.append(("points", TensorProto.DOUBLE, 1))
    return outputs
