"""The cache of machine code: what is run from it, and what a process does without it."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import native
from oddsmith.native import cache, processors
from tests.samples import simulate

LEVEL = processors.to_run()
# Two groups have risks of 1/4 and 1/2, so the slope is log(3).
FIT = """
import sys, numpy as np, oddsmith
from oddsmith.native import running
rows = np.arange(1_600_000)
x, y = rows % 2, rows // 2 % 4 <= rows % 2
slope = oddsmith.LogisticRegression().fit(1.0 * x[:, None], y).coef_[0, 0]
assert abs(slope - np.log(3)) < 1e-8 and "numba" not in sys.modules
print("compiled" if running._linked else "numpy")
"""
WITHOUT_FILLING = FIT + "import atexit; atexit.unregister(running.fill_in_background)"


def run(program, folder=None, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


@pytest.fixture
def cached(tmp_path):
    return Path(shutil.copy(cache.fill(LEVEL), tmp_path))


@pytest.fixture
def installed(tmp_path):
    """A folder that has a copy of the package, which a program that is run there imports."""
    shutil.copytree(cache.PACKAGE, tmp_path / "oddsmith", ignore=lambda *_: ["__pycache__"])
    return tmp_path


def test_a_first_fit_runs_the_kernels_without_numba(cached):
    assert run(FIT, NUMBA_CACHE_DIR=cached.parent) == "compiled"


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[:20], lambda whole: whole[:9000] + b"\xcc" + whole[9001:], lambda _: b""],
)
def test_a_damaged_cache_is_not_run(cached, damage):
    cached.write_bytes(damage(cached.read_bytes()))
    assert run(WITHOUT_FILLING, NUMBA_CACHE_DIR=cached.parent) == "numpy"


def test_the_code_of_another_processor_is_not_run_even_under_this_ones_name(cached, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cached.parent))
    cache.write("other", cache.read(LEVEL), cached.parent)
    (foreign,) = cached.parent.glob("*-other-*")
    foreign.replace(cached)
    assert run(WITHOUT_FILLING) == "numpy"


def test_a_level_that_the_processor_lacks_is_never_chosen(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", processors.levels()[-1])
    monkeypatch.setattr(processors, "supported", lambda: processors.levels()[:1])
    assert processors.to_run() == processors.levels()[0]


def test_a_change_to_a_loss_makes_the_cache_stale(installed, cached):
    assert run(FIT, installed, NUMBA_CACHE_DIR=cached.parent) == "compiled"
    with (installed / "oddsmith/glm/links/logit.py").open("a") as source:
        source.write("# changed\n")
    assert run(WITHOUT_FILLING, installed, NUMBA_CACHE_DIR=cached.parent) == "numpy"


def test_the_name_of_the_cache_covers_every_compiled_loss():
    from oddsmith.glm.families import COMPILED_LOSSES

    covered = {path for pattern in cache.SOURCES for path in cache.PACKAGE.glob(pattern)}
    assert {Path(loss.__code__.co_filename) for loss in COMPILED_LOSSES} <= covered


def test_an_install_with_nowhere_to_keep_compiled_code(installed, command, monkeypatch):
    # Files in place of the folders block even a user whom permissions do not.
    (installed / "oddsmith/kernels/__pycache__").touch()
    file = installed / "oddsmith/errors.py"
    assert run(FIT, installed, HOME=file, XDG_CACHE_HOME=file, NUMBA_CACHE_DIR="") == "numpy"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(file))
    assert "Name one in NUMBA_CACHE_DIR" in command("compile")[2]


def test_an_empty_cache_is_filled_once_the_process_has_ended(tmp_path):
    """It is filled for the oldest processors, whose code no other test runs."""
    settings = {"NUMBA_CACHE_DIR": tmp_path, "NUMBA_CPU_NAME": processors.levels()[0]}
    assert run(FIT + "import os; assert not os.listdir()", tmp_path, **settings) == "numpy"
    assert [path.suffix for path in tmp_path.iterdir()] == [".filling"]
    # It has the lowest priority, so it may have to wait for the other tests.
    deadline = time.monotonic() + 1200
    while list(tmp_path.glob("*.filling")) and time.monotonic() < deadline:
        time.sleep(0.5)
    assert run(FIT, **settings) == "compiled"


def test_the_command_says_where_the_code_is(cached, command, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cached.parent))
    assert command("compile") == (f"The compiled code for {LEVEL} is in {cached}.\n", "", 0)


def test_a_kernel_refuses_an_array_of_another_type():
    nothing = np.empty(0, np.int64)
    given = np.ones((4, 2), np.int64), nothing, nothing, np.empty(0), np.ones(4), np.empty((3, 3))
    with pytest.raises(RuntimeError, match="cannot take these"):
        native.run("dense.gram", *given)


def slopes(options):
    return oddsmith.LogisticRegression(**options).fit(*simulate(60_000, 40)).coef_.tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_run_kernels_that_were_linked_before_the_fork_or_after():
    first = slopes({})
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(slopes, [{}, {"l1": 0.01}]) == [first, slopes({"l1": 0.01})]


@pytest.mark.parametrize(
    "options", [{}, {"l2": "cv"}, {"l1": 0.01}, {"firth": True}, {"covariance": "HC3"}]
)
def test_a_fit_without_the_cache_equals_one_with_it(options, monkeypatch, request):
    table = pd.read_csv("examples/credit.csv")
    compiled = oddsmith.fit(table, "creditability", **options)
    request.getfixturevalue("uncompiled")
    plain = oddsmith.fit(table, "creditability", **options)
    np.testing.assert_allclose(compiled.estimates, plain.estimates, rtol=1e-6, atol=1e-8)
    if plain.covariance is not None:
        np.testing.assert_allclose(compiled.covariance, plain.covariance, rtol=1e-6, atol=1e-9)
