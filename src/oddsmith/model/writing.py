"""The methods of a model that write it as a file, an export, tables or a report."""

from collections.abc import Mapping, Sequence
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.io.table import labels_for
from oddsmith.model.base import Memory, ModelAttributes, frame_for, source_for, training_frame_for
from oddsmith.options import Unseen
from oddsmith.options.table import SqlDialect
from oddsmith.result import file
from oddsmith.util.files import PathLike


class WritingMethods(ModelAttributes):
    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an existing file is left as it was.

        Args:
            path: The file to write, which `oddsmith.load` opens.

        Examples:
            >>> model.save("model.json")
        """
        file.save(self._result, path)

    def to_sql(
        self,
        table: str,
        dialect: SqlDialect = "duckdb",
        keep: Sequence[str] = (),
        reasons: int = 0,
        *,
        with_groups: bool = False,
    ) -> str:
        """A SELECT that scores a table, with `p_<class>` for each class and then `prediction`.

        A scorecard's also has its `points` and any `grade`.

        Args:
            table: The name of the table to score.
            dialect: The database that is to run it.
            keep: Columns of the table to copy into the result.
            reasons: How many adverse reasons a scorecard gives for each row.
            with_groups: Whether to include a random intercept's groups, with their labels. Without
                them, every row is scored as one of a new group.

        Returns:
            The text of the query.

        Examples:
            >>> query = card.to_sql("applicants", dialect="sqlite", keep=["id"])
            >>> "applicants" in query
            True
        """
        from oddsmith.export.sql.select import to_sql

        return to_sql(self._result, table, dialect, keep, reasons, with_groups)

    def to_pmml(self, reasons: int | None = None, *, with_groups: bool = False) -> str:
        """The model in PMML 4.4: a Scorecard for a scorecard, and otherwise a RegressionModel.

        Args:
            reasons: How many adverse reasons a scorecard gives. By default it gives four.
            with_groups: Whether to include a random intercept's groups, with their labels. Without
                them, every row is scored as one of a new group.

        Returns:
            The text of the XML document.

        Examples:
            >>> "<Scorecard" in card.to_pmml()
            True
        """
        from oddsmith.export.pmml import to_pmml
        from oddsmith.result.card import USUAL_REASONS

        if reasons is None:
            reasons = USUAL_REASONS if self.scale else 0
        return to_pmml(self._result, reasons, with_groups)

    def to_onnx(self, *, with_groups: bool = False) -> Any:
        """An `onnx.ModelProto` with an input for each column. It needs the `onnx` extra.

        Args:
            with_groups: Whether to include a random intercept's groups, with their labels. Without
                them, every row is scored as one of a new group.

        Returns:
            The `onnx.ModelProto`, which `onnx.save` writes to a file.

        Examples:
            >>> [each.name for each in model.to_onnx().graph.input]
            ['age', 'size', 'nodes']
        """
        from oddsmith.export.onnx import to_onnx

        return to_onnx(self._result, with_groups)

    def to_calculator(self, *, with_groups: bool = False) -> str:
        """One HTML page that needs no network, and predicts from what is typed into it.

        Args:
            with_groups: Whether to include a random intercept's groups, with their labels. Without
                them, every row is scored as one of a new group.

        Returns:
            The text of the page.

        Examples:
            >>> from pathlib import Path
            >>> size = Path("calculator.html").write_text(model.to_calculator(), encoding="utf-8")
        """
        from oddsmith.export.calculator.page import to_calculator

        return to_calculator(self._result, with_groups)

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
        """Write a paper's Table 1 and its table of effects. It needs the training rows.

        Args:
            path: A name that ends in .docx, .xlsx, .tex, .md or .html. With None, Markdown is
                printed.
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            per: By column, the unit that an effect is for, as in `{"age": 10}`.
            crude: Whether to give each column's effect without adjustment too.
            by: A column that defines subgroups, each of which gets its own effects.
            labels: By column, what the tables call it.
            memory: A size such as "1GB". Files that need more are streamed.

        Examples:
            >>> model.table("tables.md", patients, per={"age": 10})
        """
        from oddsmith.report.manuscript import manuscript_tables
        from oddsmith.report.tables.documents import require_document_name, write_document

        if path is not None:
            require_document_name(path, data)
        source = source_for(self._result, data, memory)
        every_label = {**(self._result.labels or {}), **(labels or {})}
        labelled = self._result.labelled(labels_for(source.header, every_label))
        write_document(path, manuscript_tables(labelled, source, per, crude, by))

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
        """Write a validated report of the model. It needs the training rows.

        Args:
            path: A name that ends in .html for one self-contained page, or .xlsx for a workbook.
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            test: Other rows, on which all its performance is then measured.
            population_rate: If the test rows were sampled on their outcome, the event rate to
                weight them to.
            by: A column. Performance is then also given for each of its levels.
            resamples: How many the bootstrap draws to validate the model.
            seed: The random seed of the resamples and folds.
            progress: Whether to show a bar. By default, only long work on a terminal does.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Examples:
            >>> model.report("report.html", patients, test=new_patients, resamples=20)
        """
        from oddsmith.report.page import require_report_name, write_report

        require_report_name(path, data, test)
        if test is None and population_rate is not None:
            raise OddsmithError(
                "population_rate= is that of the test rows. Give test=, or leave it out."
            )
        own: dict[str, Any] = {"by": by, "unseen": unseen, "population_rate": population_rate}
        other = None if test is None else frame_for(self._result, test, memory, **own)
        # Without test rows, a derived model is judged on these, which may be new to it.
        judged: dict[str, Any] = {} if other else {"by": by, "unseen": unseen}
        training = training_frame_for(self._result, data, memory, **judged)
        write_report(training, path, other, resamples, seed, progress)
