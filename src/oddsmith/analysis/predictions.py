"""What `oddsmith predict` writes: a row of results for each row of a table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError, quietly
from oddsmith.io.table import Table
from oddsmith.options import Unseen
from oddsmith.result.card import USUAL_REASONS
from oddsmith.result.result import Result
from oddsmith.result.sifting import OnError, Sifted
from oddsmith.util.wording import quote


def prediction_table(
    model: Result,
    table: Table,
    *,
    keep: Sequence[str] = (),
    threshold: float | None = None,
    reasons: int | None = None,
    interval: bool = False,
    unseen: Unseen = "auto",
    on_error: OnError = "error",
) -> Any:
    """An Arrow table, whose columns and types do not depend on which rows could be scored."""
    kept = [(name, table.original(name)) for name in keep]
    if sifted := Sifted(model, table, unseen) if on_error == "null" else None:
        table, predictor = sifted.table, sifted.predictor
    else:
        predictor = model.predictor(table, unseen)
    results = model.output_columns(predictor, threshold)
    with quietly():  # The predictor has given the warnings about these rows.
        if most := (USUAL_REASONS if model.scale else 0) if reasons is None else reasons:
            # Imported here because a plain batch needs no pandas.
            from oddsmith.analysis.explanation import reasons as adverse_reasons

            for name, texts in adverse_reasons(model, table, most, unseen).items():
                results.append((str(name), pa.array(texts.to_numpy(), pa.string())))
        if interval:
            from oddsmith.analysis.intervals import predict_interval

            for key, values in predict_interval(model, table, 0.95, unseen).items():
                *label, end = key if isinstance(key, tuple) else (key,)
                if end != model.outcome.mean_column:
                    results.append(("_".join(map(str, [end, *label])), values.to_numpy()))
    if sifted:
        positions = pa.array(places := sifted.positions(), mask=places < 0)
        results = [(name, pa.array(values).take(positions)) for name, values in results]
        results.append(("problem", pa.array(sifted.problems(), pa.string())))
    name, times = Counter(name for name, _ in kept + results).most_common(1)[0]
    if times > 1:
        raise OddsmithError(
            f"The output would have two columns named {quote(name)}. Leave it out of --keep."
        )
    return pa.table(dict(kept + results))
