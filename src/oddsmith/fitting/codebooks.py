"""Giving a fitted model the value labels of the file that it was trained on."""

from dataclasses import replace

from oddsmith.result.result import Result
from oddsmith.tables.table import Table
from oddsmith.terms.columns.codebook import Codebook


def with_codebooks(model: Result, table: Table) -> Result:
    """Of a category only the model's own levels are kept, as the other labels may name people."""
    if not table.value_labels:
        return model
    roles, inputs = model.roles, [each for term in model.schema.terms for each in term.inputs()]
    levels = {each.name: [*each.level_names, *each.averaged] for each in inputs if each.shares}
    if roles.sets and (groups := model.random_intercept):
        levels[roles.sets] = list(map(str, groups.as_saved().levels))
    expressions = filter(None, [roles.target, roles.others, roles.offset, roles.subpopulation])
    used = {*levels, roles.weights, *(each.name for each in inputs if each.kind != "text")}
    used.update(name for each in expressions for name in each.columns)
    found = {}
    for name in filter(used.__contains__, table.value_labels):
        is_category = table.column(name).kind() == "category"
        kept = {*levels[name], *map(str, roles.missing_in(name))} if name in levels else None
        if codebook := Codebook.of(table.value_labels[name].items(), is_category, kept):
            found[name] = codebook
    return replace(model, roles=replace(roles, codebooks=found)) if found else model
