"""Notes on a study of a treatment."""

from dataclasses import dataclass

from oddsmith.notes.base import Note
from oddsmith.util.wording import listing


@dataclass(frozen=True)
class PoorOverlap(Note):
    topic = "fit"
    share: float
    columns: tuple[str, ...]
    is_for_overlap: bool

    def __str__(self) -> str:
        other = "" if self.is_for_overlap else ", or use estimand='overlap'"
        return (
            f"The arms overlap poorly: {self.share:.0%} of those whom the effect is for had under "
            "a tenth of the usual chance of some arm, so few rows there are like them. The arms "
            f"differ most in {listing(self.columns)}. Narrow the study{other}."
        )


@dataclass(frozen=True)
class OutcomeSeparated(Note):
    topic = "fit"
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"Some outcomes are predicted perfectly by {listing(self.columns) or 'others'}"
            ", so those terms of its model were given a weak prior."
        )
