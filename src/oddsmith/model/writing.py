"""The model as a file, an export or a report."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from oddsmith.files import PathLike
from oddsmith.model.base import Base, Memory
from oddsmith.result import file
from oddsmith.spec import Unseen
from oddsmith.tables.table import labels_for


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
    ) -> str:
        """A SELECT of the columns to `keep`, `p_<class>` for each class, and `prediction`.

        A scorecard's adds its `points`, any `grade`, and so many `reasons`.
        """
        from oddsmith.output.sql import to_sql

        return to_sql(self, table, dialect, keep, reasons)

    def to_pmml(self, reasons: int | None = None) -> str:
        """PMML 4.4: a Scorecard, by default with four reasons, or else a RegressionModel."""
        from oddsmith.output.pmml import to_pmml

        return to_pmml(self, (4 if self.scale else 0) if reasons is None else reasons)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` with an input for each column. Needs the `onnx` extra."""
        from oddsmith.output.onnx import to_onnx

        return to_onnx(self)

    def to_calculator(self) -> str:
        """One HTML page that needs no network, and predicts from what is typed into it."""
        from oddsmith.output.calculator import to_calculator

        return to_calculator(self)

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
        from oddsmith.output.documents import require_document_name, write_document
        from oddsmith.output.manuscript import manuscript_tables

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
        by: str | None = None,
        resamples: int = 200,
        seed: int = 0,
        progress: bool | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> None:
        """Write one self-contained HTML page, or a workbook (.xlsx). Needs the training rows.

        With `test`, all its performance is that on those other rows. `by` adds it for each level
        of a column.
        """
        from oddsmith.output.report import require_report_name, write_report

        require_report_name(path, data, test)
        other = None if test is None else self._source(test, memory)
        study = self._study(data, memory, by if test is None else None)
        write_report(study, path, other, by, resamples, seed, progress, unseen)
