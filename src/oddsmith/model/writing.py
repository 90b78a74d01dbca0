"""The model as a file, an export or a report."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from oddsmith.errors import OddsmithError
from oddsmith.io.table import labels_for
from oddsmith.model.base import Base, Memory
from oddsmith.options import Unseen
from oddsmith.result import file
from oddsmith.util.files import PathLike


class Writing(Base):
    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an existing file is left as it was."""
        file.save(self, path)

    def to_sql(
        self,
        table: str,
        dialect: Literal["duckdb", "sqlite", "postgres"] = "duckdb",
        keep: Sequence[str] = (),
        reasons: int = 0,
        *,
        with_groups: bool = False,
    ) -> str:
        """A SELECT of the columns to `keep`, `p_<class>` for each class, and `prediction`.

        A scorecard's adds its `points`, any `grade`, and so many `reasons`. Like every export, it
        takes each row of a random-intercept model for a new group's, unless `with_groups`.
        """
        from oddsmith.export.sql.select import to_sql

        return to_sql(self, table, dialect, keep, reasons, with_groups)

    def to_pmml(self, reasons: int | None = None, *, with_groups: bool = False) -> str:
        """PMML 4.4: a Scorecard, by default with four reasons, or else a RegressionModel."""
        from oddsmith.export.pmml import to_pmml
        from oddsmith.result.card import USUAL_REASONS

        count = (USUAL_REASONS if self.scale else 0) if reasons is None else reasons
        return to_pmml(self, count, with_groups)

    def to_onnx(self, *, with_groups: bool = False) -> Any:
        """An `onnx.ModelProto` with an input for each column. Needs the `onnx` extra."""
        from oddsmith.export.onnx import to_onnx

        return to_onnx(self, with_groups)

    def to_calculator(self, *, with_groups: bool = False) -> str:
        """One HTML page that needs no network, and predicts from what is typed into it."""
        from oddsmith.export.calculator.page import to_calculator

        return to_calculator(self, with_groups)

    def table(
        self,
        path: PathLike | None,
        data: Any,
        *,
        per: Mapping[str, float] | None = None,
        crude: bool = True,
        by: str | None = None,
        labels: Mapping[str, str] | None = None,
        memory: Memory = None,
    ) -> None:
        """Write Table 1 and the odds ratios. Needs the training rows.

        The name ends in .docx, .xlsx, .tex, .md or .html. With none, Markdown is printed.
        """
        from oddsmith.report.documents import require_document_name, write_document
        from oddsmith.report.manuscript import manuscript_tables

        if path is not None:
            require_document_name(path, data)
        source = self._source(data, memory)
        model = self.labelled(labels_for(source.header, {**(self.labels or {}), **(labels or {})}))
        write_document(path, manuscript_tables(model, source, per, crude, by))

    def report(
        self,
        path: PathLike,
        data: Any,
        *,
        test: Any = None,
        population_rate: float | None = None,
        by: str | None = None,
        resamples: int = 200,
        seed: int = 0,
        progress: bool | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> None:
        """Write one self-contained HTML page, or a workbook (.xlsx). Needs the training rows.

        With `test`, all its performance is that on those other rows. `by` adds it for each level
        of a column. `population_rate` is that of the test rows, if they were sampled on their
        outcome.
        """
        from oddsmith.report.page import require_report_name, write_report

        require_report_name(path, data, test)
        if test is None and population_rate is not None:
            raise OddsmithError(
                "population_rate is that of the test rows. Give test, or leave it out."
            )
        own: dict[str, Any] = {"by": by, "unseen": unseen, "population_rate": population_rate}
        other = None if test is None else self._frame(test, memory, **own)
        # Without test rows, a derived model is judged on these, which may be new to it.
        judged: dict[str, Any] = {} if other else {"by": by, "unseen": unseen}
        study = self._study(data, memory, **judged)
        write_report(study, path, other, resamples, seed, progress)
