"""How much one request may ask for, so that none takes long or has a huge answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from oddsmith.io.columns.labels import normalized
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input

USUAL_BODY, USUAL_MESSAGE = 1_000_000, 64_000_000
"""The most bytes of JSON and of mail, unless told otherwise. Only some of a message is read."""
MOST_HEADER_BYTES = 64_000
_ANSWER_TIMES_BODY = 16
# In bytes: a number with its punctuation, a problem, and a column's cell while it is scored.
_NUMBER_SIZE, _PROBLEM_SIZE, _CELL_SIZE = 28, 300, 16
# Finding the words that are a text's reasons takes so many times as long as scoring it.
_COST_OF_REASONS = 4
_CHARACTERS_AT_ONCE = 10_000


class TooLarge(Exception):
    """Its message says which limit a request is past."""


@dataclass(frozen=True)
class Limits:
    records: int
    characters: int

    @classmethod
    def of(
        cls,
        model: Result,
        inputs: Sequence[Input],
        titles: Sequence[str],
        reasons: int,
        reason_names: Sequence[str | None],
        most_bytes: int,
    ) -> "Limits":
        """One model's limits, which rise with the body's. `titles` are an answer's keys."""
        levels = (f"{own.name}: {level}" for own in inputs for level in own.level_names)
        reason = max(map(len, filter(None, reason_names or levels)), default=0)
        predicted = max((len(str(label)) for label in model.classes), default=0)
        record_size = sum(len(title.encode()) + _NUMBER_SIZE for title in titles)
        record_size += reasons * reason + predicted + _PROBLEM_SIZE + _CELL_SIZE * len(inputs)
        body = max(most_bytes, USUAL_BODY)
        cost = _COST_OF_REASONS if reasons and model.schema.has_text else 1
        return cls(max(_ANSWER_TIMES_BODY * body // record_size, 1), body // cost)

    def require_few_records(self, records: Sequence[Any]) -> None:
        if len(records) > self.records:
            raise TooLarge(
                f"A request to this model may have at most {self.records:,} records. Send fewer."
            )

    def require_little_text(self, records: Iterable[dict[str, Any]]) -> None:
        """Text is counted after normalisation, as one ligature can stand for eighteen letters."""
        text = "".join([cell for each in records for cell in each.values() if type(cell) is str])
        total = 0
        for start in range(0, len(text), _CHARACTERS_AT_ONCE):
            total += len(normalized("NFKC", text[start : start + _CHARACTERS_AT_ONCE]))
            if total > self.characters:
                raise TooLarge(
                    f"A request to this model may have at most {self.characters:,} characters of "
                    "text. Send less."
                )
