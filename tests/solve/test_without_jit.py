"""Under Numba's own switch for debugging, every kind of fit gives what the compiled code does."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import oddsmith
from tests.designs.test_everywhere import DESIGNS, patients


def estimates():
    rows, random = patients(200), np.random.default_rng(0)
    kinds = [DESIGNS[name] for name in ("ordinal", "matched", "random", "classes")]
    kinds += [{"formula": "score ~ x + site"}, {"formula": "y ~ x + kind", "l1": 0.01}]
    found = [oddsmith.fit(rows, **kind).estimates for kind in kinds]
    y = random.random(300) < 0.5
    for X in random.normal(size=(300, 320)), sparse.random_array((300, 3000), density=0.01, rng=0):
        options = {"l1": 0.002 if sparse.issparse(X) else 0.03, "standardize": False}
        found.append(oddsmith.LogisticRegression(**options).fit(X, y).coef_)
    return [np.ravel(each).tolist() for each in found]


SCRIPT = """
import json, sys, types
from oddsmith.linalg import matrix
# An installed package that is also called `tests` must not hide this folder.
sys.modules["tests"] = types.ModuleType("tests")
sys.modules["tests"].__path__ = ["tests"]
matrix.LARGE = 0  # As the fixture `compiled` does.
from tests.solve.test_without_jit import estimates
print(json.dumps(estimates()))
"""


def test_the_switch_changes_no_fit(compiled):
    printed = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        cwd=Path(__file__).parents[2],
    )
    for found, expected in zip(json.loads(printed), estimates(), strict=True):
        assert np.any(expected)
        np.testing.assert_allclose(found, expected, atol=1e-4)
