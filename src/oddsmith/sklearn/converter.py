"""Making our estimators known to skl2onnx, without importing it for those who do not use it.

skl2onnx looks a model up by its exact class, also inside a grid search or an ensemble, and has no
entry point for other packages. So the classes are registered as soon as both are imported.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from sklearn.linear_model import LogisticRegression

from oddsmith.sklearn.problems import is_softmax

_PACKAGE = "skl2onnx"


def register_on_import(*classes: type) -> None:
    if sys.modules.get(_PACKAGE):
        _register(classes)
    else:
        sys.meta_path.insert(0, _Watcher(classes))


class _Watcher:
    """Leaves the finding of skl2onnx to Python's other finders, and registers once it has run."""

    def __init__(self, classes: Sequence[type]) -> None:
        self._classes, self._is_asking = classes, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _PACKAGE or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self._is_asking = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _PACKAGE:  # An archive has one loader for all its modules.
                _register(self._classes)

        spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def _register(classes: Sequence[type]) -> None:
    """With the shapes and options of scikit-learn's own class."""
    skl2onnx, registry = import_module(_PACKAGE), import_module(f"{_PACKAGE}.common._registration")
    theirs = skl2onnx.get_model_alias(LogisticRegression)
    their_converter = registry.get_converter(theirs)

    def convert(scope: Any, operator: Any, container: Any) -> None:
        ours = operator.raw_operator
        operator.raw_operator = stand_in = _stand_in(ours)
        options = container.get_options(ours)
        for holder in scope, container:
            holder.add_options(id(stand_in), options)
        try:
            their_converter(scope, operator, container)
        finally:
            operator.raw_operator = ours

    for each in classes:
        skl2onnx.update_registered_converter(
            each,
            f"Oddsmith{each.__name__}",
            registry.get_shape_calculator(theirs),
            convert,
            options=their_converter.get_allowed_options(),
        )


def _stand_in(fitted: Any) -> LogisticRegression:
    """skl2onnx guesses the link from the name of the solver, so it is shown a plainer model."""
    plain = LogisticRegression()
    plain.coef_, plain.intercept_, plain.classes_ = fitted.coef_, fitted.intercept_, fitted.classes_
    plain.multi_class = "multinomial" if is_softmax(fitted) else "ovr"
    return plain
