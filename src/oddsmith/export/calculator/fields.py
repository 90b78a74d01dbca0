"""The calculator's form: what to ask for each column, and what training knew of its values."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from oddsmith.export.calculator.program import Program
from oddsmith.io.columns import label_key, plain_number
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.personal import OTHER
from oddsmith.terms.schema import inputs_of

Value = str | float | bool
"""A label, a number or days since 1970. `True` is a label that the model does not list."""
_ANSWERS = {0: "No", 1: "Yes"}


@dataclass(frozen=True)
class Choice:
    value: Value
    text: str

    @property
    def spelt(self) -> str:
        """The value as a file would spell it."""
        if isinstance(self.value, bool):
            return self.text
        return self.value if isinstance(self.value, str) else str(plain_number(self.value))


@dataclass
class Field:
    name: str
    label: str
    kind: Literal["choice", "number", "date"]
    choices: list[Choice] = field(default_factory=list)
    """All that can be chosen, or else the words and codes that can be typed for a number."""
    unit: str = ""
    range: tuple[float, float] | None = None
    absent: list[float] = field(default_factory=list)
    """Numbers that were declared to be missing values."""
    typical: Value | None = None
    """What a value is compared with, to show how much it matters."""
    typical_text: str | None = None
    """What to call that, if it only stands for a bin."""

    @property
    def takes_only_digits(self) -> bool:
        """Whether a phone's keypad will do. Some have no minus sign."""
        return self.range is not None and self.range[0] >= 0


def fields_of(model: Result, program: Program) -> list[Field]:
    """A field for each column that the program reads. No other column has any effect."""
    inputs, fields = inputs_of(model.schema), []
    for name in dict.fromkeys([*inputs, *program.numbers, *program.levels]):
        trained = inputs.get(name) if model.rows else None
        if name in program.levels:
            fields.append(_of_labels(model, program, name, trained))
        elif name in program.numbers:
            fields.append(_of_numbers(model, program, name, trained))
    return fields


def _of_labels(model: Result, program: Program, name: str, trained: Input | None) -> Field:
    levels = list(program.levels[name])
    keys = list(map(label_key, levels))
    texts = levels
    if len(keys) == 2 and set(keys) == set(_ANSWERS):
        texts = [_ANSWERS[int(key)] for key in keys]
    choices = list(map(Choice, levels, texts))
    if program.open[name] and OTHER not in levels and name not in program.numbers:
        choices.append(Choice(True, "(another)"))
    pairs = zip(trained.levels, trained.shares, strict=False) if trained else ()
    shares = {level: share for level, share in pairs if level is not None}
    typical = max(shares, key=shares.__getitem__, default=None)
    return Field(name, model.label_of(name), "choice", choices, typical=typical)


def _of_numbers(model: Result, program: Program, name: str, trained: Input | None) -> Field:
    source, label = program.numbers[name], model.label_of(name)
    words = source.notation.codes.values()
    codes = [
        Choice(code, source.notation.spelt(code))
        for code in dict.fromkeys([*words, *(trained.special if trained else ())])
    ]
    if trained and not source.dates and (pair := _two_values(model, name)):
        texts = _ANSWERS.values() if pair == (0, 1) else (str(plain_number(each)) for each in pair)
        # The median of a flag is its commoner value, or halfway if they tie.
        typical = trained.typical if trained.typical in pair else pair[0]
        choices = [*map(Choice, pair, texts), *codes]
        return Field(name, label, "choice", choices, source.notation.unit, typical=typical)
    histogram = model.baseline.columns.get(name) if model.baseline else None
    found = Field(name, label, "date" if source.dates else "number", codes, source.notation.unit)
    found.range = (histogram.low, histogram.high) if histogram else None
    found.absent, found.typical = source.absent_numbers, trained.typical if trained else None
    for bins in model.schema.bins.values():
        if bins.column == name and found.typical is not None:
            found.typical_text = bins.bin_names[np.searchsorted(bins.cuts, found.typical, "right")]
    return found


def _two_values(model: Result, name: str) -> tuple[float, float] | None:
    if pair := (model.schema.pairs or {}).get(name):
        return pair
    # Older files and binned columns list no pairs, but the histogram of a flag shows it.
    histogram = model.baseline.columns.get(name) if model.baseline else None
    is_flag = histogram and (histogram.low, *histogram.cuts, histogram.high) == (0, 0.5, 1)
    return (0.0, 1.0) if is_flag else None
