"""What the results of all studies can do."""

from abc import abstractmethod
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from oddsmith.report.tables import PrintedTable
from oddsmith.report.tables.html import table_content
from oddsmith.report.tables.text import text_document
from oddsmith.util.documented import Documented
from oddsmith.util.files import PathLike


class ForestLine(NamedTuple):
    label: str
    figures: tuple[float, float, float] | None = None
    """The estimate and the ends of its interval. A heading has none."""
    text: str = ""
    is_summary: bool = False


class Forest(NamedTuple):
    lines: list[ForestLine]
    axis_title: str
    neutral: float | None
    is_ratio: bool
    title: str = ""


class StudyResult(Documented):
    def write(self, path: PathLike | None) -> None:
        """Write the tables that printing it shows.

        Args:
            path: A file whose name ends in .docx, .xlsx, .tex, .md or .html. With None, the tables
                are printed as Markdown.

        Examples:
            >>> oddsmith.treatment_effect(new_patients, "relapse", "tamoxifen").write("effect.md")
        """
        from oddsmith.report.tables.documents import require_document_name, write_document

        if path is not None:
            require_document_name(path)
        write_document(path, self._tables())

    @abstractmethod
    def as_data(self) -> dict[str, Any]:
        """Its figures as plain data, for JSON."""

    @abstractmethod
    def _tables(self) -> list[PrintedTable]: ...

    def __repr__(self) -> str:
        return text_document(self._tables())

    def _repr_html_(self) -> str:
        parts = (
            f"<h4>{escape(each.title)}</h4><table>{table_content(each, inline_styles=True)}</table>"
            f"<p>{escape(each.footnote)}</p>"
            for each in self._tables()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def records_of(frame: pd.DataFrame) -> list[Any]:
    return frame.reset_index().astype(object).to_dict("records")
