"""A model as an ONNX graph in float64."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import isnan, log, nan
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.export.spellings import DOUBT, Spellings, as_regex
from oddsmith.export.walk import outputs_of, walk_of
from oddsmith.io.columns import label_key
from oddsmith.result.result import Result
from oddsmith.terms.algebra import LARGEST, ExportedColumn
from oddsmith.terms.schema import inputs_of
from oddsmith.version import __version__

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise OddsmithError("ONNX needs the onnx extra: pip install '.[onnx]' in the clone.") from None

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "negate": "Neg"}
_OPERATORS |= {"log": "Log", "exp": "Exp", "sqrt": "Sqrt", "abs": "Abs"}
_TESTS = {"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual", "==": "Equal"}
# The patterns of more levels would take a runtime too long to compile.
_MOST_IN_PATTERNS = 10_000
_NUMBER, _TEXT = TensorProto.DOUBLE, TensorProto.STRING
_OUTPUTS = ("probabilities", "prediction", "points")
# RE2 refuses a pattern that needs more than a few megabytes.
_MOST_IN_A_PATTERN = 500


class _Graph:
    """ONNX's `Algebra`. A value is the name of a tensor with one column.

    The positions of levels are integers, and all else is floating point.
    """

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

    def where(self, test: str, left: Any, right: Any, then: Any, otherwise: Any) -> str:
        return self.node("Where", self.node(_TESTS[test], left, right), then, otherwise)

    def _constant(self, value: Any) -> str:
        key = len(self.constants) if np.ndim(value) else repr(value)
        if key not in self._made:
            self._made[key] = f"{self._prefix}constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(np.asarray(value), self._made[key]))
        return self._made[key]

    def input(self, column: str, kind: int) -> str:
        if column in _OUTPUTS or self.inputs.setdefault(column, kind) != kind:
            raise OddsmithError(
                f"ONNX cannot take the column {column!r} as it is used. Rename or copy it."
            )
        return column

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> str:
        value = self.input(source.column, _NUMBER)
        for word, code in source.notation.codes.items():
            self.word_codes[f"{source.column}[{word}]"] = repr(code)
        found = value if usual is None else usual
        found = self.where("<", self.node("Abs", value), LARGEST, found, nan)
        for code, instead in {**codes, **dict.fromkeys(source.absent_numbers, missing)}.items():
            found = self.where("==", value, code, instead, found)
        return self.node("Where", self.node("IsNaN", value), missing, found)

    def named(self, values: Sequence[Any], name: str = "") -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> str:
        node, first, last = self.node, operands[0], operands[-1]
        if operator == "^":  # Any power of 1 would be 1, and so would the zeroth power of NaN.
            return self._if_known(operands, node("Pow", *operands))
        if operator in _OPERATORS:
            return node(_OPERATORS[operator], *operands)
        if operator in ("log2", "log10"):
            return node("Div", node("Log", first), log(int(operator[3:])))
        if operator == "expit":
            return node("Div", 1.0, node("Add", 1.0, node("Exp", node("Neg", first))))
        if operator == "log1p":
            return node("Log", node("Add", first, 1.0))
        if operator in ("max", "min"):  # A NaN fails the test, and so is passed on.
            return self.where("<" if operator == "max" else ">", first, last, last, first)
        if operator in _TESTS:
            holds = node(_TESTS[operator], *operands)
        elif operator == "!=":
            holds = node("Not", node("Equal", *operands))
        elif operator == "!":
            holds = node("Equal", first, 0.0)
        else:
            truths = [node("Not", node("Equal", each, 0.0)) for each in operands]
            holds = node("And" if operator == "&" else "Or", *truths)
        return self._if_known(operands, node("Cast", holds, to=_NUMBER))

    def _if_known(self, operands: Sequence[Any], value: str) -> str:
        unknown = self.node("IsNaN", self.total([self.node("Abs", each) for each in operands]))
        return self.node("Where", unknown, nan, value)

    def total(self, parts: Sequence[Any]) -> str:
        return self.node("Sum", *(parts or [0.0]))

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> str:
        scores_new = isinstance(other, str) or not isnan(other)
        if (key := (source, scores_new, *values)) not in self._places:
            self._places[key] = self._place(source, Spellings(source, list(values), scores_new))
        place, choices = self._places[key], [*values.values(), missing, other, nan]
        constants = np.array([0.0 if isinstance(each, str) else each for each in choices])
        chosen = self.node("Gather", constants, place)
        for at, each in enumerate(choices):
            if isinstance(each, str):
                chosen = self.where("==", place, at, each, chosen)
        return chosen

    def _place(self, source: ExportedColumn, spellings: Spellings) -> str:
        node, cells = self.node, self.input(source.column, _TEXT)
        # ONNX cannot change a string's case, so the usual cases are listed.
        cased = {
            form: place
            for text, place in spellings.folded.items()
            for form in (text, text.upper(), text.title(), text.capitalize(), "NaN")
            if label_key(form) == label_key(text)
        }
        known = cased | spellings.written | spellings.exact
        table: dict[str, Any] = {"keys_strings": list(known), "values_int64s": list(known.values())}
        place = node("LabelEncoder", cells, default_int64=DOUBT, **table)
        if not spellings.scores_new or len(spellings.levels) > _MOST_IN_PATTERNS:
            return place
        # Patterns are slow, so they see only the cells that are not listed.
        rows = node("Transpose", node("NonZero", node("Equal", place, DOUBT)))
        others, found = node("GatherND", cells, rows), node("Identity", spellings.new)
        for pattern in _doubts(spellings):
            found = node("Where", node("RegexFullMatch", others, pattern=pattern), DOUBT, found)
        is_proven = node("RegexFullMatch", others, pattern=f"(?s).*{as_regex([spellings.proof])}.*")
        found = node("Where", is_proven, spellings.new, found)
        return node("ScatterND", place, rows, found)

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        chosen = self.node("Identity", values[0])
        for cut, each in zip(cuts, values[1:], strict=True):
            chosen = self.where(">=", value, cut, each, chosen)
        for code, each in codes.items():
            chosen = self.where("==", value, code, each, chosen)
        return self._if_known([value], chosen)


def to_onnx(model: Result, with_groups: bool) -> Any:
    offset, inputs = model.roles.offset, inputs_of(model.schema)
    graph = _Graph([*inputs, *(offset.columns if offset else ()), model.roles.sets or ""])
    node, (prediction, probabilities, points, _) = (
        graph.node,
        outputs_of(model, walk_of(model, graph, with_groups)),
    )
    for each in inputs.values():  # Also those with no effect, so that the inputs are the model's.
        graph.input(each.name, _NUMBER if each.kind == "number" else _TEXT)
    if not graph.inputs:
        raise OddsmithError(
            "A model with no columns cannot be exported to ONNX. Use its intercept."
        )
    rows = node("Shape", next(iter(graph.inputs)))

    def output(name: str, columns: Sequence[str], kind: int = _NUMBER) -> Any:
        node("Concat", *(node("Expand", each, rows) for each in columns), axis=1, output=name)
        return helper.make_tensor_value_info(name, kind, ["rows", len(columns)])

    if model.classes:
        place = node("Where", node("IsNaN", prediction), float(len(model.classes)), prediction)
        labels = np.array([*map(str, model.classes), ""], dtype=object)
        label = node("Gather", labels, node("Cast", place, to=TensorProto.INT64))
        outputs = [output("probabilities", probabilities), output("prediction", [label], _TEXT)]
    else:
        outputs = [output("prediction", [prediction])]
    outputs += [output("points", [points])] if model.scale else []
    fed = [helper.make_tensor_value_info(*each, ["rows", 1]) for each in graph.inputs.items()]
    made = helper.make_model(
        helper.make_graph(graph.nodes, "oddsmith", fed, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=9,
        producer_name="oddsmith",
        producer_version=__version__,
    )
    helper.set_model_props(made, graph.word_codes)
    return made


def _doubts(spellings: Spellings) -> Iterator[str]:
    """Patterns for the cells that may be a level, but for their padding, case or spelling."""
    yield f"(?s).*(?:{as_regex(spellings.doubts)}|^ +[-.0-9]+ *$|^[-.0-9]+ +$).*"
    escaped = (
        "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
        for text in spellings.folded
    )
    while some := list(islice(escaped, _MOST_IN_A_PATTERN)):
        yield f"(?i) *(?:{'|'.join(some)}) *"
