import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from oddsmith.cli.main import main
from oddsmith.linalg import matrix
from oddsmith.native import cache, processors, running

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# Sweeps over many cases, and tests that start browsers, databases, clusters or compilers.
SLOW = (
    *("identities/", "solve/test_shapes", "solve/test_sources", "solve/test_optimality"),
    *("solve/test_maximal_separation", "native/test_cache", "io/streams/test_files"),
    *("io/streams/test_typing", "io/streams/test_dask", "io/streams/test_places"),
    *("analysis/test_places", "covariance/test_levels", "estimators/test_device"),
    *("model/test_many_levels", "export/test_calculator", "export/test_sql_text"),
    *("export/test_export_property", "mail/test_learning", "designs/test_everywhere"),
)


def pytest_itemcollected(item):
    if item.nodeid.removeprefix("tests/").startswith(SLOW):
        item.add_marker("slow")


def pytest_sessionstart():
    """The kernels are compiled before any test, so that none depends on which ran before it."""
    cache.fill(processors.to_run())


@pytest.fixture
def uncompiled(monkeypatch):
    """As in a process that found no cache of kernels."""
    monkeypatch.setattr(running, "_cached", lambda: None)


@pytest.fixture
def compiled(monkeypatch):
    """Sends small data down the path that large data take."""
    monkeypatch.setattr(matrix, "LARGE", 0)


@pytest.fixture(params=["numpy", "compiled"])
def either_path(request):
    request.getfixturevalue("compiled" if request.param == "compiled" else "uncompiled")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command line in a temporary folder. Gives its output, its notes and how it ended."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return printed.out, printed.err, ending.value.code

    return run


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request):
    from tests.browsers import launch

    yield (started := launch(request.param))
    started.driver.quit()
