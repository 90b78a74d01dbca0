"""Two ways of giving a study the same rows must lead to the same result."""

import inspect

import numpy as np
import pytest

import oddsmith
from tests.identities.kinds import Case, table
from tests.identities.test_identities import differences, frequencies, multiples, shuffled, streamed

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
TRIAL = {"outcome": "sick", "treatment": "arm", "adjust": "spline(age, 3) + region + score"}
MARKER = {"outcome": "sick", "test": "result", "against": "dose"}
IMPUTED = {"missing": "impute", "imputations": 3, "seed": 1}
STUDIES = {
    "trial": TRIAL
    | {"by": "half", "reference": 2, "event": 0, "level": 0.9, "labels": {"arm": "Arm"}},
    "weighted": TRIAL | {"method": "weight", "estimand": "att", "missing_values": {"score": -9}},
    "doubly robust": TRIAL
    | {"method": "doubly_robust", "propensity": "age + result", "by": "half"},
    "three arms": TRIAL
    | {"treatment": "region", "adjust": "age", "method": "weight", "estimand": "overlap"},
    "counts": TRIAL | {"outcome": "grade", "family": "poisson", "adjust": "arm * age"},
    "few clusters": TRIAL | {"outcome": "level", "cluster": "site", "adjust": "age"},
    "survey": TRIAL
    | {
        "weights": "stands_for",
        "weighting": "sampling",
        "cluster": "site",
        "strata": "stratum",
        "fpc": "sites",
    },
    "imputed cohort": TRIAL | IMPUTED | {"method": "doubly_robust", "by": "half"},
    "marker": MARKER | {"partial": (0.7, 1), "prevalence": 0.1, "resamples": 100, "level": 0.9},
    "cut-offs": MARKER
    | {"cutoff": 12, "against_cutoff": 1, "direction": "lower", "against_direction": "higher"},
    "two results": MARKER
    | {"test": "arm", "event": 0, "labels": {"arm": "Arm"}, "missing_values": [-9]},
    "clustered marker": MARKER
    | {"cluster": "site", "weights": "stands_for", "weighting": "sampling"},
    "imputed marker": MARKER | IMPUTED,
}


def function_for(options):
    return oddsmith.treatment_effect if "treatment" in options else oddsmith.diagnostic_accuracy


def pairs():
    for name, options in STUDIES.items():
        # Gaps are drawn at random, by which rows there are.
        is_drawn = "imputations" in options
        may_count = not (is_drawn or "weights" in options)
        for identity, applies in {
            frequencies: may_count,
            multiples: True,
            shuffled: not is_drawn,
            streamed: True,
        }.items():
            if applies:
                yield pytest.param(options, identity, id=f"{name}-{identity.__name__}")


@pytest.mark.parametrize(("options", "identity"), list(pairs()))
def test_the_results_agree(options, identity, tmp_path):
    random = np.random.default_rng(0)
    cases = identity(
        Case(table(random, 300), table(random, 5), options, None, {}), random, tmp_path
    )[:2]
    one, other = (
        function_for(options)(each.rows, **each.options, **each.more).as_data() for each in cases
    )
    # The notes count rows, and weights count for more in a two-by-two table.
    ignored = {frequencies: "notes", multiples: "two_by_two"}.get(identity, "no key")
    assert [
        each for each in differences(one, other, shuffled, None) if ignored not in each[0]
    ] == []


@pytest.mark.parametrize("function", [oddsmith.treatment_effect, oddsmith.diagnostic_accuracy])
def test_every_parameter_is_listed(function):
    used = {name for each in STUDIES.values() if function_for(each) is function for name in each}
    assert used | {"data", "memory"} == inspect.signature(function).parameters.keys()
