"""Errors and warnings that users can cause. Every message gives a cause and a remedy."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any


class OddsmithError(ValueError):
    """The data or the options cannot give a right answer."""


class CellError(OddsmithError):
    """Some rows hold a value that cannot be used. The message is about the first of them.

    `positions` has them all, and `describe` says what is wrong at one of those.
    """

    def __init__(
        self,
        message: str,
        positions: Sequence[int] = (),
        describe: Callable[[int], str] = str,
        remedy: str = "",
    ) -> None:
        super().__init__(message)
        self.positions, self.describe, self.remedy = positions, describe, remedy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args  # `describe` needs the table, which is not pickled.


class SeparationError(OddsmithError):
    """Some columns decide the outcome perfectly, so no maximum-likelihood estimate exists."""


class ConvergenceError(OddsmithError):
    """The solver diverged, or could not show that it reached the optimum."""


class FormulaError(OddsmithError):
    """A formula is not well formed, or names what is not there."""


class ModelFileError(OddsmithError):
    """A model file is damaged, is not a model, or comes from a newer release."""


class OddsmithWarning(UserWarning):
    """The result stands, but is not what the plain method would have given."""


class SeparationWarning(OddsmithWarning):
    """The classes are separated, so another method replaced maximum likelihood."""


class ConvergenceWarning(OddsmithWarning):
    """Gradient descent ran out of steps."""


@contextmanager
def device_memory() -> Iterator[None]:
    """Turn a device's lack of memory into our error.

    PyTorch's and CuPy's errors are known by their name, so that neither library is imported.
    """
    try:
        yield
    except Exception as error:
        if type(error).__name__ != "OutOfMemoryError":
            raise
        raise OddsmithError(
            f"The device has too little memory ({str(error).partition('. ')[0]}). Use float32 or "
            "fewer rows, free some of its memory, or fit on the host."
        ) from None


_quiet = ContextVar("quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence our warnings, for a fit that the user never sees.

    Unlike a warnings filter, this affects no other thread.
    """
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def warn(message: str, category: type[Warning] = OddsmithWarning) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    if _quiet.get():
        return
    frame, level, package = sys._getframe(), 1, str(Path(__file__).parent)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
