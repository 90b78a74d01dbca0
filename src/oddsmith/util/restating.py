"""Lets an interface restate messages in its own terms.

A message is written once, for Python, and a note is saved so in a model file. It names an option as
`l2=` or `l2='cv'`, and a call as `term_tests()`. Whatever shows it to a user passes it through
`restated`, by which the command line puts its flags and commands in their place.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# An interface has the whole process, with the threads that read files and serve requests.
_restatements: list[Callable[[str], str]] = []


@contextmanager
def restating(restate: Callable[[str], str]) -> Iterator[None]:
    _restatements.append(restate)
    try:
        yield
    finally:
        _restatements.remove(restate)


def restated(message: object) -> str:
    return _restatements[-1](str(message)) if _restatements else str(message)


def option_named(name: str) -> str:
    """The option as the user types it, with no value."""
    return restated(f"{name}=").removesuffix("=") if name.isidentifier() else name


def only_in_python(words: str) -> str:
    """For a remedy that no other interface has."""
    return "" if _restatements else words
