"""The model as a file, an export or a report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from oddsmith.files import PathLike
from oddsmith.model.base import Base, Memory
from oddsmith.result import file
from oddsmith.spec import Unseen

if TYPE_CHECKING:
    pass


class Writing(Base):
    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an existing file is left as it was."""
        file.save(self, path)

    def to_sql(
        self,
        table: str,
        dialect: Literal["duckdb", "sqlite", "postgres"] = "duckdb",
        keep: Sequence[str] = (),
    ) -> str:
        """A SELECT of the columns to `keep`, `p_<class>` for each class, and `prediction`."""
        from oddsmith.output.sql import to_sql

        return to_sql(self, table, dialect, keep)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` with an input for each column. Needs the `onnx` extra."""
        from oddsmith.output.onnx import to_onnx

        return to_onnx(self)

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
        """Write one self-contained HTML page. Needs the training rows.

        `test` adds performance on other rows, and `by` adds it for each level of a column.
        """
        from oddsmith.output.report import require_report_name, write_report

        require_report_name(path, data, test)
        other = None if test is None else self._source(test, memory)
        write_report(self._study(data, memory, by), path, other, resamples, seed, progress, unseen)
