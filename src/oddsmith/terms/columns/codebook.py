"""The value labels that a model keeps, so that new rows may hold either codes or labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from oddsmith.io.columns.base import Column
from oddsmith.io.columns.labels import ValueLabels, label_key
from oddsmith.options import Label


@dataclass(frozen=True)
class Codebook:
    """The value labels of one column."""

    labels: tuple[tuple[Label, str], ...]
    """Each code with its label."""
    is_category: bool

    def read(self, column: Column) -> Column:
        from oddsmith.io.columns.labelled import with_model_labels

        return with_model_labels(column, dict(self.labels), self.is_category)

    @classmethod
    def of(
        cls, labels: Collection[tuple[Label, str]], is_category: bool, kept: set[str] | None
    ) -> "Codebook | None":
        """From codes with their labels, less any whose code and label are both not `kept`.

        It is `None` if there are none, or if a label could be mistaken for a code.
        """
        keys = [(label_key(code), label_key(label)) for code, label in labels]
        codes = {code for code, _ in keys}
        if any(key != code and (key in codes or not isinstance(key, str)) for code, key in keys):
            return None
        own = tuple(
            (code, label) for code, label in labels if kept is None or {label, str(code)} & kept
        )
        return cls(own, is_category) if own else None


def codes_and_labels(labels: ValueLabels, named: Sequence[Label]) -> tuple[Label, ...]:
    """The value labels that are `named`, by label or by code, and their codes.

    A code that could be mistaken for a label is left out.
    """
    keys, known = set(map(label_key, named)), set(map(label_key, labels.values()))
    found: list[Label] = []
    for code, label in labels.items():
        is_plain = label_key(code) not in known
        if label_key(label) in keys or (is_plain and label_key(code) in keys):
            found += [label, code] if is_plain else [label]
    return tuple(found)
