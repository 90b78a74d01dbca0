"""What a report is about, and what its reader is to call the rows and the columns."""

import re
from dataclasses import dataclass

from oddsmith.analysis.description import Makeup, makeup_of
from oddsmith.analysis.performance import Performance
from oddsmith.fitting.frame import ModelFrame
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import count, quote

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Subject:
    frame: ModelFrame
    """The rows that the report was given as its data."""
    test: ModelFrame | None
    performance: Performance

    @property
    def model(self) -> Result:
        return self.frame.model

    @property
    def target(self) -> str:
        return self.model.label_of(self.model.target)

    @property
    def kind_of_rows(self) -> str:
        """What to call the frame's rows. A derived model may be given others than its own."""
        if self.frame.is_own:
            return "development"
        return "given" if self.test else "test"

    @property
    def scope(self) -> str:
        """The sentence that names the rows on which performance is measured."""
        return f"On {self.performance.where}."

    @property
    def own_rows(self) -> str:
        """What to call the rows that the coefficients were estimated from."""
        model = self.model
        is_partial = model.statistics.rows < model.rows or model.statistics.incomplete
        kind = "complete development row" if is_partial else "development row"
        return f"the {count(model.statistics.rows, kind)}"

    @cached_property
    def described(self) -> list[Input]:
        """The columns that the report describes and draws."""
        return list(self.frame.inputs.values())[:_MOST_COLUMNS]

    @cached_property
    def makeups(self) -> dict[str, Makeup]:
        """By the kind of rows. The last are those that performance is measured on."""
        frames = {self.kind_of_rows: self.frame}
        if self.test:
            frames["test"] = self.test
        return {name: makeup_of(frame, self.described) for name, frame in frames.items()}

    def labelled_term(self, name: str) -> str:
        """The name of a term or a coefficient, with labels for its columns. Levels are kept."""
        pattern, label_of = self._columns_in_terms, self.model.label_of
        if pattern is None:
            return name
        return pattern.sub(lambda found: label_of(found[2]) if found[2] else found[0], name)

    def labelled_sentence(self, text: str) -> str:
        """With labels for the columns that it quotes, and for those in any term that it names."""
        if not self.model.labels:
            return text
        for name, label in self.model.labels.items():
            text = text.replace(quote(name), quote(label)).replace(f"'{name}[", f"'{label}[")
        for term in self.model.schema.terms:
            if term.label not in term.columns:
                text = text.replace(term.label, self.labelled_term(term.label))
        return text

    @cached_property
    def _columns_in_terms(self) -> "re.Pattern[str] | None":
        """Matches, as its second group, a column's name that stands alone and is not called.

        It also matches a level in brackets or quotes, so that a name within one is left as it is.
        """
        if not self.model.labels:
            return None
        names = sorted({*self.frame.inputs, *self.model.labels}, key=len, reverse=True)
        any_name = "|".join(map(re.escape, names))
        return re.compile(rf"(?<![\w.])(`?)({any_name})\1(?![\w.(])|\[[^\]]*\]|'[^']*'")
