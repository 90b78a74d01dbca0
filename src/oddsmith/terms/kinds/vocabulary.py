"""Free text with every token spelt out, as earlier model files have it. No fit makes one."""

from itertools import chain
from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.terms.words.alphabet import AS_WRITTEN, Alphabet
from oddsmith.terms.words.texts import BUCKETS
from oddsmith.terms.words.tfidf import TfIdf, idf_of, keys_of
from oddsmith.util.caching import cached_property


class Vocabulary(TfIdf, tag="text", frozen=True):
    """Each token is a bucket of its own, and the last bucket takes those that it lacks."""

    words: tuple[str, ...]
    runs: tuple[str, ...]
    """Runs of 2 to 5 characters. A space marks the start or the end of a word."""
    rows_with: tuple[int, ...]
    """How many of the distinct training texts have each word, and then each run."""
    texts: int

    def __post_init__(self) -> None:
        counted = len(self.rows_with) == len(self.words) + len(self.runs) < BUCKETS
        counted &= all(self.words) and all(self.runs)
        if not counted or not all(0 < each <= self.texts < 2**53 for each in self.rows_with):
            raise ValueError("a vocabulary and its counts do not match")

    @property
    def alphabet(self) -> Alphabet:
        return AS_WRITTEN

    @property
    def run_lengths(self) -> tuple[int, ...]:
        return 2, 3, 4, 5

    @cached_property
    def names(self) -> list[str]:
        runs = (f'"{run}"' for run in self.runs)
        return [f"{self.column}[{token}]" for token in chain(self.words, runs)]

    @cached_property
    def held(self) -> Indices:
        return np.arange(len(self.rows_with))

    @cached_property
    def idf(self) -> Floats:
        return idf_of(np.array(self.rows_with), self.texts)

    @cached_property
    def buckets_of(self) -> Any:
        own = keys_of(self.words, AS_WRITTEN), keys_of(self.runs, AS_WRITTEN, are_runs=True)
        order = np.argsort(keys := np.concatenate(own))
        return _Lookup(np.append(keys[order], np.uint64(2**64 - 1)), np.append(order, BUCKETS - 1))


class _Lookup:
    def __init__(self, keys: Any, buckets: Indices) -> None:
        self._keys, self._buckets = keys, buckets

    def __call__(self, keys: Any) -> Indices:
        places = self._keys.searchsorted(keys)
        return np.where(self._keys[places] == keys, self._buckets[places], BUCKETS - 1)
