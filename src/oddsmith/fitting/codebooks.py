"""Giving a fitted model the value labels and missing codes of the file that it was trained on."""

from dataclasses import replace

from oddsmith.io.columns import Label, is_missing_marker
from oddsmith.io.table import Table
from oddsmith.result.result import Result
from oddsmith.terms.columns.codebook import Codebook, codes_and_labels


def with_codebooks(model: Result, table: Table) -> Result:
    """Of a category only the model's own levels are kept, as the other labels may name people."""
    if not (table.value_labels or table.user_missing):
        return model
    roles, inputs = model.roles, [each for term in model.schema.terms for each in term.inputs()]
    levels = {each.name: [*each.level_names, *each.averaged] for each in inputs if each.shares}
    if roles.sets and (groups := model.random_intercept):
        levels[roles.sets] = list(map(str, groups.as_saved().levels))
    expressions = filter(None, [roles.target, roles.others, roles.offset, roles.subpopulation])
    used = {*levels, roles.weights, *(each.name for each in inputs if each.kind != "text")}
    used.update(name for each in expressions for name in each.columns)
    found, gaps = (
        {},
        {name: _gaps(table, name, levels.get(name)) for name in table.names if name in used},
    )
    if any(gaps.values()):
        declared = {name: (*roles.missing_in(name), *gaps.get(name, ())) for name in table.names}
        unique = {name: tuple(dict.fromkeys(own)) for name, own in declared.items() if own}
        roles = replace(roles, missing_values=unique)
    for name in filter(used.__contains__, table.value_labels):
        is_category = table.column(name).kind() == "category"
        kept = {*levels[name], *map(str, roles.missing_in(name))} if name in levels else None
        if codebook := Codebook.of(table.value_labels[name].items(), is_category, kept):
            found[name] = codebook
    return replace(model, roles=replace(roles, codebooks=found) if found else roles)


def _gaps(table: Table, name: str, levels: list[str] | None) -> list[Label]:
    """What the fit took as missing, and a CSV of the same rows would not show to be so."""
    labels, found = table.value_labels.get(name, {}), [*table.user_missing.get(name, ())]
    if levels is not None:
        marked = [
            each for each in labels.values() if is_missing_marker(each) and each not in levels
        ]
        found += codes_and_labels(labels, marked)
    return [each for each in found if str(each) not in (levels or ())]
