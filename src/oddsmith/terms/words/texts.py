"""A column's distinct texts, and the counts of their tokens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from oddsmith.io.columns import Column
from oddsmith.linalg.arrays import Indices
from oddsmith.terms.words.alphabet import BY_SIGHT, Alphabet
from oddsmith.terms.words.tokens import Page, distinct_counts, pages, single_spaced
from oddsmith.util.caching import cached_property

BITS = 20
BUCKETS = 2**BITS


def buckets_of(keys: Any) -> Indices:
    return (keys >> np.uint64(64 - BITS)).astype(np.int32)


@dataclass(frozen=True)
class Texts:
    distinct: Sequence[str]
    """Folded. A missing text is an empty one."""
    places: Indices
    """Which of them each row has."""
    alphabet: Alphabet

    @classmethod
    def of(cls, column: Column, alphabet: Alphabet = BY_SIGHT) -> "Texts":
        """They stay with the column, so learning and encoding take it apart only once."""
        if alphabet not in (kept := vars(column).setdefault("_texts", {})):
            (texts, codes), places = column.texts(), dict[str, int]()
            used, rows = np.unique(codes, return_inverse=True)
            folded = (alphabet.folded(texts[code]) if code >= 0 else "" for code in used.tolist())
            found = np.array([places.setdefault(text, len(places)) for text in folded], np.intp)
            kept[alphabet] = cls(list(places), found[rows], alphabet)
        texts_of_column: Texts = kept[alphabet]
        return texts_of_column

    @cached_property
    def lengths(self) -> Indices:
        return np.fromiter(map(len, self.distinct), np.intp, len(self.distinct))

    @cached_property
    def digests(self) -> Any:
        each = (text.encode(errors="surrogatepass") for text in self.distinct)
        return np.frombuffer(b"".join(blake2b(e, digest_size=8).digest() for e in each), "<u8")

    def pages(self, run_lengths: tuple[int, ...]) -> Iterator[tuple[Page, Indices]]:
        texts = list(map(single_spaced, self.distinct)) if run_lengths else self.distinct
        return pages(texts, self.alphabet)

    def counts(
        self, run_lengths: tuple[int, ...], buckets: Callable[[Any], Indices] = buckets_of
    ) -> Any:
        """How often each text has a token in each bucket, as a CSR array."""
        if (key := (run_lengths, buckets)) not in (kept := vars(self).setdefault("_counts", {})):
            kept[key] = self._counted(run_lengths, buckets)
        return kept[key]

    def _counted(self, run_lengths: tuple[int, ...], buckets: Callable[[Any], Indices]) -> Any:
        from scipy import sparse

        sizes = np.zeros(len(self.distinct) + 1, np.int64)
        columns, counts = [np.empty(0, np.int32)], [np.empty(0, np.float32)]
        for page, places in self.pages(run_lengths):
            starts, _, keys = page.tokens(run_lengths)
            entries, own = distinct_counts(page.owners(starts) << BITS | buckets(keys))
            np.add.at(sizes, places + 1, np.bincount(entries >> BITS, minlength=len(places)))
            columns.append((entries & BUCKETS - 1).astype(np.int32))
            counts.append(own.astype(np.float32))
        bounds = sizes.cumsum().astype(np.int32 if sizes.sum() < 2**31 else np.int64)
        parts = np.concatenate(counts), np.concatenate(columns), bounds
        matrix = sparse.csr_array(parts, (len(self.distinct), BUCKETS))
        matrix.sum_duplicates()  # Of a text that is on several pages.
        return matrix
