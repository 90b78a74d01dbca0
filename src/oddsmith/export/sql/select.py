"""A model as one query. A row that it cannot score gives NULL."""

import re
from collections.abc import Iterator, Sequence

from oddsmith.export.sql.algebra import Sql
from oddsmith.export.sql.cells import UNREADABLE
from oddsmith.export.walk import column_points, loss_for, outputs_of, require_reasons, walk_of
from oddsmith.options import require, require_choice
from oddsmith.options.table import SqlDialect
from oddsmith.result.card import reasons_in
from oddsmith.result.file import content_of
from oddsmith.result.result import Result
from oddsmith.terms.algebra import Walk

_HEADING = (
    "/* The oddsmith model with the checksum {}.\n"
    "   The first step reads the cells: a gap is NULL, and a number that cannot be read is {}.\n"
    "   A row that fits no line of a CASE gets NULL.{} */\n"
)
_ON_REASONS = (
    "\n   A loss is the points under a column's best, less a sliver so the earlier wins a tie."
    "\n   Each worst is the greatest loss under the one before it."
)
_MOST_ARGUMENTS = 100  # SQLite allows a function 127.


def to_sql(
    model: Result,
    table: str,
    dialect: SqlDialect,
    keep: Sequence[str],
    reasons: int,
    with_groups: bool,
) -> str:
    require_choice("dialect", dialect, SqlDialect)
    require(isinstance(table, str) and bool(table), "table", table, "the name of a table")
    require_reasons(model, reasons)
    sql = Sql(dialect)
    walk = walk_of(model, sql, with_groups)
    sql.subject = "points" if model.scale else "effect"
    prediction, probabilities, points, grade = outputs_of(model, walk)
    if model.classes:
        prediction = sql.entry(prediction, model.classes)
    kept = [keep] if isinstance(keep, str) else keep
    outputs = [(name, sql.native(sql.source(name), f"{name} kept")) for name in kept]
    outputs += zip((f"p_{label}" for label in model.classes), probabilities, strict=True)
    outputs.append(("prediction", prediction))
    if model.scale:
        outputs.append(("points", points))
        outputs += [("grade", sql.entry(grade, model.scale.bands[1]))] if grade else []
        found = _reasons(model, walk, sql, points, reasons)
        outputs += [(f"reason_{rank}", each) for rank, each in enumerate(found, start=1)]
    parts = table.split(".") if re.fullmatch(r"\w+(\.\w+){1,2}", table) else [table]
    return _HEADING.format(
        content_of(model)["checksum"], UNREADABLE, _ON_REASONS * bool(reasons)
    ) + sql.select(outputs, parts)


def _reasons(model: Result, walk: Walk, sql: Sql, total: str, count: int) -> Iterator[str]:
    """No two losses are equal, so each is known by its size."""
    if not count:
        return
    points, names = column_points(model, walk), {}
    sql.subject = "bin"
    for number, reason in enumerate(reasons_in(model), start=1):
        loss = sql.once(loss_for(reason, sql, points), f"loss {number}")
        term = model.schema.bins[reason.places[0]]
        if len(set(reason.names)) == 1:
            names[loss] = sql.literal(reason.names[0])
        else:
            start = f"{term.column}: "
            bins = term.looked_up(walk, [sql.literal(e.removeprefix(start)) for e in reason.names])
            names[loss] = sql.once(f"{sql.literal(start)} || {bins}", f"name {number}")
    left = list(names)
    for rank in range(1, count + 1):
        worst = sql.once(_greatest(sql, left), f"worst {rank}")
        chosen = sql.case(names.items(), of=worst)
        yield sql.case([(f"{worst} > 0 AND {total} IS NOT NULL", chosen)])
        # The sign is 1 only for a smaller loss.
        left = [f"{loss} * SIGN({worst} - {loss})" for loss in names]


def _greatest(sql: Sql, values: Sequence[str]) -> str:
    """Of these and zero."""
    if len(values) > _MOST_ARGUMENTS:
        values = [*values[: _MOST_ARGUMENTS - 1], _greatest(sql, values[_MOST_ARGUMENTS - 1 :])]
    return f"{'MAX' if sql.dialect == 'sqlite' else 'GREATEST'}({', '.join(values or ['0'])}, 0)"
