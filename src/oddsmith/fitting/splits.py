"""The folds that the options `cv` and `groups` ask for."""

from typing import Any

import numpy as np

from oddsmith.engine.dataset import Dataset
from oddsmith.engine.folds import Fold, make_folds, usable
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.fitting.training import Training
from oddsmith.metrics.units import sampled_cases
from oddsmith.options import Options
from oddsmith.schema.rows import read_groups


def folds_for(data: Dataset, family: Family, training: Training, options: Options) -> list[Fold]:
    given, rows = training.given, training.rows
    together = rows.groups or rows.cluster
    if isinstance(options.cv, int | np.integer):
        groups = None if together is None else read_groups(together).astype(np.uint64)
        cases = sampled_cases(training.used) if training.is_sampled(options) else None
        folds = make_folds(data, family, int(options.cv), int(options.seed), groups, cases)
        if not folds and groups is not None:
            raise OddsmithError("Cross-validation needs two or more groups. Check the groups.")
        return folds

    # A splitter numbers the rows as the user gave them, with any that were later left out.
    used = slice(None) if rows.target.origin is None else rows.target.origin
    assert given is not None
    everyone, splits = np.arange(given.table.rows), options.cv

    def shares(part: Any) -> Any:
        return 1.0 * np.bincount(everyone[np.asarray(part)], minlength=len(everyone))[used]

    try:
        if hasattr(splits, "split"):
            counted = family.quadratic or given.others is not None
            target = given.target.numbers() if counted else given.target.labels().codes
            labels = None if given.groups is None else read_groups(given.groups)
            splits = splits.split(everyone[:, None], target, labels)
        folds = [Fold(shares(fitted), shares(held_out)) for fitted, held_out in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise OddsmithError(f"cv gave no splits of the rows ({error}). Check it.") from None
    if not folds:
        raise OddsmithError(
            "cv gave no splits. Pass a splitter or a list, not a used-up generator."
        )
    return usable(folds, data, family)
