"""Exact, fast logistic, linear and Poisson regression, from a file to a saved model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddsmith.errors import (
    ConvergenceError,
    ConvergenceWarning,
    FormulaError,
    ModelFileError,
    OddsmithError,
    OddsmithWarning,
    SeparationError,
    SeparationWarning,
)
from oddsmith.version import __version__ as __version__

if TYPE_CHECKING:
    from oddsmith.analysis.description import describe
    from oddsmith.analysis.sample_size import sample_size
    from oddsmith.api import fit, from_equation, pool
    from oddsmith.estimators.path import regularization_path
    from oddsmith.estimators.regression import (
        LinearRegression,
        LogisticRegression,
        OrdinalRegression,
        PoissonRegression,
    )
    from oddsmith.functions import log_loss, logit, sigmoid
    from oddsmith.io.reading import read
    from oddsmith.model import Model, load
    from oddsmith.report import plots
    from oddsmith.studies import diagnostic_accuracy, treatment_effect

__all__ = [
    "ConvergenceError",
    "ConvergenceWarning",
    "FormulaError",
    "LinearRegression",
    "LogisticRegression",
    "Model",
    "ModelFileError",
    "OddsmithError",
    "OddsmithWarning",
    "OrdinalRegression",
    "PoissonRegression",
    "SeparationError",
    "SeparationWarning",
    "describe",
    "diagnostic_accuracy",
    "fit",
    "from_equation",
    "load",
    "log_loss",
    "logit",
    "plots",
    "pool",
    "read",
    "regularization_path",
    "sample_size",
    "sigmoid",
    "treatment_effect",
]

# Each name is imported on first use, so that nobody waits for a library that they do not need.
_HOMES = {
    "LinearRegression": "estimators.regression",
    "LogisticRegression": "estimators.regression",
    "Model": "model",
    "OrdinalRegression": "estimators.regression",
    "PoissonRegression": "estimators.regression",
    "describe": "analysis.description",
    "fit": "api",
    "from_equation": "api",
    "sample_size": "analysis.sample_size",
    "pool": "api",
    "load": "model",
    "log_loss": "functions",
    "logit": "functions",
    "read": "io.reading",
    "regularization_path": "estimators.path",
    "sigmoid": "functions",
    "diagnostic_accuracy": "studies",
    "treatment_effect": "studies",
}
_MODULES = {"plots": "report.plots", "sklearn": "sklearn"}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"oddsmith.{_MODULES[name]}")
        if name not in _HOMES:
            raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"oddsmith.{_HOMES[name]}"), name)
        return globals()[name]
