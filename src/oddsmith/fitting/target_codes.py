"""Special codes in the target, such as 999 for "not assessed". Each is a missing outcome."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import add

from oddsmith.data import Data
from oddsmith.fitting.request import Request
from oddsmith.io.columns import Label, plain_number
from oddsmith.io.table import table_of_columns
from oddsmith.notes.rows import CodesInTarget
from oddsmith.terms.columns.amounts import Amounts, may_be_code
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.learners import Examples
from oddsmith.terms.rows import Rows


class CodedTarget(Exception):
    """The rows must be chosen again, without these."""

    def __init__(self, codes: Sequence[float]) -> None:
        self.codes = codes


def require_no_codes(parts: Data[Rows], sample: Rows, request: Request) -> None:
    """The `sample` has the target's least and greatest values, which usually spares a pass."""
    roles, target = request.roles, sample.target
    if request.features or roles.others or roles.target.kind != "column":
        return
    if target.kind() != "number":
        return
    values, asked = target.numbers(), request.marks["special"].get(target.name)
    if asked and request.names_target_codes:
        codes = list(asked)
    elif may_be_code(values.min()) or may_be_code(values.max()):
        found = parts.reduce(_amounts, add).special_codes()
        codes = [code for code in found if asked is None or code in asked]
    else:
        return
    if codes := [code for code in codes if code not in roles.missing_in(target.name)]:
        raise CodedTarget(codes)


def without_codes(
    given: Data[Rows], request: Request, codes: Sequence[float]
) -> tuple[Data[Rows], Request]:
    """The model keeps them as missing values, so that it leaves them out of other rows too."""
    roles, absent = request.roles, tuple(map(plain_number, codes))
    name, declared = roles.target.columns[0], roles.missing_values
    if not isinstance(declared, dict):
        declared = dict.fromkeys(request.columns if declared else (), declared)
    roles = replace(roles, missing_values=declared | {name: roles.missing_in(name) + absent})
    note = CodesInTarget(name, absent)
    request = replace(request, roles=roles, notes=(*request.notes, note))
    return given.map(partial(_without, absent)), request


def _amounts(rows: Rows) -> Amounts:
    alone = replace(rows, table=table_of_columns([rows.target], rows.table.rows))
    return Amounts.of(Variable(rows.target.name), True, Examples(alone))


def _without(absent: Sequence[Label], rows: Rows) -> Rows:
    return replace(rows, target=rows.target.without(absent))
