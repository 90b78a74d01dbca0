"""A scorecard's points: the log odds on another scale, so nothing is lost by adding them."""

from typing import TYPE_CHECKING, Any

from oddsmith.errors import OddsmithError
from oddsmith.result import figures
from oddsmith.result.record import Scale

if TYPE_CHECKING:
    from oddsmith.result.result import Result

BASE = "Base points"


def scale_of(model: "Result") -> Scale:
    if model.scale is None:
        raise OddsmithError(
            "This model is not a scorecard. Fit it with scorecard=True (--scorecard)."
        )
    return model.scale


def card_records(model: "Result") -> list[dict[str, Any]]:
    scale = scale_of(model)
    intercept = float(model.estimates[0]) if model.schema.intercept else 0.0
    records: list[dict[str, Any]] = [{"column": BASE, "bin": "", "points": scale.points(intercept)}]
    for place, term in model.schema.bins.items():
        factor = -scale.factor * float(model.estimates[place])
        bins = zip(term.bin_names, term.sizes.tolist(), term.events, term.evidence, strict=True)
        records += [
            {
                "column": term.column,
                "bin": name,
                "rows": size,
                "event_rate": events / size if size else float("nan"),
                "woe": evidence,
                "points": factor * evidence + 0.0,
            }
            for name, size, events, evidence in bins
        ]
    return records


def card_rows(model: "Result") -> list[list[str]]:
    """For the summary: a header, and then the cells of each row."""
    base, *records = card_records(model)
    values = {term.column: term.information_value for term in model.schema.bins.values()}
    rows = [["", "points", "rows", "event rate", "evidence"], [BASE, f"{base['points']:z.2f}"]]
    for record in records:
        if (value := values.pop(record["column"], None)) is not None:
            rows.append([f"{record['column']} (information value {value:.3f})"])
        rate = f"{record['event_rate']:.1%}" if record["rows"] else ""
        name, points = figures.shortened(record["bin"], 200), f"{record['points']:z.2f}"
        rows.append(
            [f"  [{name}]", points, f"{record['rows']:,.8g}", rate, f"{record['woe']:z.3f}"]
        )
    return rows
