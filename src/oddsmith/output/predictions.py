"""What `oddsmith predict` writes: a row of results for each row of a table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError, quietly
from oddsmith.model.model import Model
from oddsmith.model.sifting import OnError, Sifted
from oddsmith.options import Unseen
from oddsmith.tables.table import Table
from oddsmith.wording import quote


def prediction_table(
    model: Model,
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
        if most := (4 if model.scale else 0) if reasons is None else reasons:
            for name, texts in model.reasons(table, most, unseen=unseen).items():
                results.append((str(name), pa.array(texts.to_numpy(), pa.string())))
        for key, values in model.predict_interval(table, unseen=unseen).items() if interval else ():
            *label, end = key if isinstance(key, tuple) else (key,)
            if end not in ("risk", "prediction"):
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
