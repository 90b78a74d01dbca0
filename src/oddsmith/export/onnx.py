"""A model as an ONNX graph in float64.

Anything that it cannot score, such as a new level, gives NaN.
"""

from collections.abc import Mapping, Sequence
from math import log, nan
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.export.onnx_labels import Patterns
from oddsmith.export.spellings import DOUBT, Spellings
from oddsmith.export.walk import outputs_of, walk_of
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
_NUMBER, _TEXT = TensorProto.DOUBLE, TensorProto.STRING
_OUTPUTS = ("probabilities", "prediction", "points")


class _Graph:
    """A value is the name of a tensor with one column. Places are integers, and all else floats."""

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

    def number(self, source: Source, missing: Any, usual: Any, codes: Mapping[float, Any]) -> str:
        value = self.input(source.column, _NUMBER)
        for word, code in source.notation.codes.items():
            self.word_codes[f"{source.column}[{word}]"] = repr(code)
        found = value if usual is None else usual
        found = self.where("<", self.node("Abs", value), LARGEST, found, nan)
        for code, instead in {**codes, **dict.fromkeys(source.absent_numbers, missing)}.items():
            found = self.where("==", value, code, instead, found)
        return self.node("Where", self.node("IsNaN", value), missing, found)

    def named(self, values: Sequence[Any]) -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> str:
        node, first, last = self.node, operands[0], operands[-1]
        if operator == "^":  # Any power of 1 would be 1, and so would the zeroth power of NaN.
            return self._if_known(operands, node("Pow", *operands))
        if operator in _OPERATORS:
            return node(_OPERATORS[operator], *operands)
        if operator in ("log2", "log10"):
            return node("Div", node("Log", first), log(int(operator[3:])))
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

    def by_level(self, source: Source, values: dict[str, Any], missing: Any, other: Any) -> str:
        if (key := (source, *values)) not in self._places:
            self._places[key] = self._place(source, Spellings(source, list(values)))
        place, choices = self._places[key], [*values.values(), missing, other, nan]
        constants = np.array([0.0 if isinstance(each, str) else each for each in choices])
        chosen = self.node("Gather", constants, place)
        for at, each in enumerate(choices):
            if isinstance(each, str):
                chosen = self.where("==", place, at, each, chosen)
        return chosen

    def _place(self, source: Source, spellings: Spellings) -> str:
        node, cells = self.node, self.input(source.column, _TEXT)
        usual = spellings.folded | {level: at for at, level in enumerate(spellings.levels)}
        table: dict[str, Any] = {"keys_strings": list(usual), "values_int64s": list(usual.values())}
        place = node("LabelEncoder", cells, default_int64=DOUBT, **table)
        if len(spellings.levels) > _MOST_RESPELT:
            return place
        # Patterns are slow, so they see only the cells that are spelt in some other way.
        rows = node("Transpose", node("NonZero", node("Equal", place, DOUBT)))
        others, patterns = node("GatherND", cells, rows), Patterns(spellings)
        doubtful = node("RegexFullMatch", others, pattern=f"(?s).*[{spellings.doubtful}].*")
        found = node("Where", doubtful, DOUBT, spellings.new)
        for group in reversed(list(patterns.groups())):
            # One pattern for each bit of a match's number, and not one for each level.
            number = node("Identity", 0)
            for bit in (1 << shift for shift in range(len(group).bit_length())):
                having = [each for at, each in enumerate(group, start=1) if at & bit]
                matched = node("RegexFullMatch", others, pattern=patterns.any_of(having))
                number = node("Add", number, node("Where", matched, bit, 0))
            places = node("Gather", [DOUBT, *group.values()], number)
            found = self.where("==", number, 0, found, places)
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
