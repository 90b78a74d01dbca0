"""What a report is about, and what its reader is to call the rows and the columns."""

import re
from dataclasses import dataclass

from oddsmith.analysis.makeup import Makeup, makeup_of
from oddsmith.analysis.performance import Performance
from oddsmith.analysis.study import Study
from oddsmith.fitting.frame import ModelFrame
from oddsmith.result.result import Result
from oddsmith.terms.inputs import Input
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import count, quote

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Subject:
    study: Study
    test: ModelFrame | None
    found: Performance

    @property
    def model(self) -> Result:
        return self.study.model

    @property
    def target(self) -> str:
        return self.model.label_of(self.model.target)

    @property
    def kind_of_rows(self) -> str:
        """Of the study's. A derived model may be given rows that it was not developed on."""
        return "development" if self.study.is_own else "given" if self.test else "test"

    @property
    def own_rows(self) -> str:
        """The name of those that the coefficients are of."""
        model = self.model
        is_partial = model.statistics.rows < model.rows or model.statistics.incomplete
        kind = "complete development row" if is_partial else "development row"
        return f"the {count(model.statistics.rows, kind)}"

    @cached_property
    def described(self) -> list[Input]:
        return list(self.study.inputs.values())[:_MOST_COLUMNS]

    @cached_property
    def makeups(self) -> dict[str, Makeup]:
        """By the kind of rows. The last are those that performance is measured on."""
        frames = {self.kind_of_rows: self.study, **({"test": self.test} if self.test else {})}
        return {name: makeup_of(frame, self.described) for name, frame in frames.items()}

    def term(self, name: str) -> str:
        """The name of a term or a coefficient, with labels for its columns. Levels are kept."""
        pattern, label_of = self._columns_in_terms, self.model.label_of
        if pattern is None:
            return name
        return pattern.sub(lambda found: label_of(found[2]) if found[2] else found[0], name)

    def sentence(self, text: str) -> str:
        """With labels for the columns that it quotes, and for those in any term that it names."""
        for name, label in (self.model.labels or {}).items():
            text = text.replace(quote(name), quote(label)).replace(f"'{name}[", f"'{label}[")
        computed = (
            term.label for term in self.model.schema.terms if term.label not in term.columns
        )
        for name in computed if self.model.labels else ():
            text = text.replace(name, self.term(name))
        return text

    @cached_property
    def _columns_in_terms(self) -> "re.Pattern[str] | None":
        """A name that stands by itself, and is no function's. Or a level, so as to pass it by."""
        if not self.model.labels:
            return None
        names = sorted({*self.study.inputs, *self.model.labels}, key=len, reverse=True)
        any_name = "|".join(map(re.escape, names))
        return re.compile(rf"(?<![\w.])(`?)({any_name})\1(?![\w.(])|\[[^\]]*\]|'[^']*'")
