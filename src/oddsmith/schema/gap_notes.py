"""Plain words for what a schema does with the gaps and special codes of some rows."""

import numpy as np

from oddsmith.schema.category import Category
from oddsmith.schema.notation import Notation
from oddsmith.schema.reader import Reader
from oddsmith.schema.schema import Schema
from oddsmith.schema.settling import gaps
from oddsmith.schema.terms import factors_of, variables_of
from oddsmith.tables.table import Table
from oddsmith.wording import count, quote

_GUESSED = "filled from each row's other predictors"


def gap_notes(schema: Schema, table: Table) -> list[str]:
    if schema.plain_columns:
        return []
    guessed = {column for column, _ in schema.fills.keys} if schema.fills else set()
    notes, names = [], set(schema.names)

    def marked(name: str) -> str:
        return f", and marked by {name}" * (name in names)

    def missing(name: str, as_labels: bool, notation: Notation | None = None) -> str:
        rows = gaps(table.column(name), as_labels, notation).sum()
        return f"{quote(name)} is missing in {count(rows, 'row')}"

    for each in {each.column: each for t in schema.terms for each in variables_of(t)}.values():
        name = each.column
        how = _GUESSED if name in guessed else f"filled with its median, {each.fill:g}"
        if each.expected:
            notes.append(
                f"{missing(name, False, each.notation)}: {how}{marked(f'{name}[missing]')}."
            )
        for code in each.special:
            if rows := int(np.sum(Reader(table).unfilled(each) == code)):
                spelt = each.notation.spelt(code)
                undo = " If it is an amount, use special=[] (--special none)."
                notes.append(
                    f"{quote(name)} is {spelt} in {count(rows, 'row')}, which is taken as a code: "
                    f"{how}{marked(f'{name}[{spelt}]')}.{undo * (spelt not in each.notation.words)}"
                )
    factors = (each for term in schema.terms for each in factors_of(term))
    for term in {each.column: each for each in factors if isinstance(each, Category)}.values():
        level = f"{term.column}[{term.level_names[-1]}]" if None in term.levels else ""
        if term.expected and term.column in guessed:
            notes.append(f"{missing(term.column, True)}: {_GUESSED}{marked(level)}.")
        elif term.expected:
            how = f"they form the level {level}" if level else "they count as its average"
            notes.append(f"{missing(term.column, True)}: {how}.")
    return notes
