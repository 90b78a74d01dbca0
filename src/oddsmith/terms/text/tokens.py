"""Finding, hashing and counting the tokens of texts, without making a string for any.

The texts are laid end to end in pages. A token is a span of a page, and its hash is a polynomial in
its characters, which is found as a difference of two running sums.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from oddsmith.io.columns.base import Column
from oddsmith.linalg.arrays import Indices
from oddsmith.terms.text.alphabet import BY_SIGHT, LETTER, SPACE, UNSPACED, Alphabet
from oddsmith.util.caching import cached_property

# Saved models depend on these, which are the fractional bits of the square roots of 2, 3 and 5.
_BASE, _OF_A_WORD, _OF_A_RUN = 0x6A09E667F3BCC909, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B
# In characters. A page is small enough for its arrays to stay in the cache, and only a text that is
# longer than the second number is cut.
_PAGE, _LONGEST = 2**15, 2**17


BITS = 20
BUCKETS = 2**BITS


class Spans(NamedTuple):
    starts: Indices
    ends: Indices
    keys: Any
    """Their 64-bit hashes."""


class Page:
    """Folded texts that are not empty, with a space before, between and after them."""

    def __init__(self, texts: Sequence[str], alphabet: Alphabet) -> None:
        self.texts, self.text = texts, f" {' '.join(texts)} "
        values = alphabet.values(self.text)
        self.kinds = values.astype(np.uint8) & 3
        powers, self._inverses = _powers(max(len(values).bit_length(), 17))
        values *= powers[: len(values)]
        self._sums = np.zeros(len(values) + 1, np.uint64)
        values.cumsum(out=self._sums[1:])

    def spans(self, starts: Indices, ends: Indices, are_runs: bool = False) -> Spans:
        """Hash these spans. A run has another hash than a word of the same letters."""
        keys = self._sums.take(ends) - self._sums.take(starts)
        keys *= self._inverses.take(starts)
        return Spans(starts, ends, keys * np.uint64(_OF_A_RUN) if are_runs else keys)

    def words(self) -> Spans:
        """The words. In a script without spaces, each letter and each pair of letters is one."""
        is_letter = self.kinds == LETTER
        edges = (is_letter[1:] != is_letter[:-1]).nonzero()[0] + 1
        starts, ends = edges[::2], edges[1::2]
        if not self.text.isascii():
            single = (self.kinds == UNSPACED).nonzero()[0]
            pairs = single[self.kinds[single + 1] == UNSPACED]
            starts = np.concatenate([starts, single, pairs])
            ends = np.concatenate([ends, single + 1, pairs + 2])
        return self.spans(starts, ends)

    def runs(self, lengths: tuple[int, ...]) -> Spans:
        """The runs of these lengths in `single_spaced` texts. Only their ends may be spaces."""
        spaces = (self.kinds == SPACE).nonzero()[0]
        reach = spaces[1:].repeat(spaces[1:] - spaces[:-1]) + 1
        ends = np.arange(len(reach)) + np.array(lengths)[:, None]
        fits = ends <= reach
        return self.spans(fits.nonzero()[1], ends[fits], True)

    def tokens(self, run_lengths: tuple[int, ...]) -> Spans:
        if not run_lengths:
            return self.words()
        return Spans(*map(np.concatenate, zip(self.words(), self.runs(run_lengths), strict=True)))

    def owners(self, starts: Indices) -> Indices:
        """Which of its texts holds each of these positions."""
        sizes = [len(text) + 1 for text in self.texts]
        return np.arange(len(sizes)).repeat(sizes).take(starts)


def pages(texts: Sequence[str], alphabet: Alphabet) -> Iterator[tuple[Page, Indices]]:
    """The texts in pages, each with the positions of its texts. A long text is on several."""
    held, places, size = list[str](), list[int](), 0
    for place, text in enumerate(texts):
        for part in (text,) if fits_a_page(text) else _parts(text):
            held.append(part)
            places.append(place)
            size += len(part) + 1
            if size >= _PAGE:
                yield Page(held, alphabet), np.array(places)
                held, places, size = [], [], 0
    if held:
        yield Page(held, alphabet), np.array(places)


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def fits_a_page(text: str) -> bool:
    return 0 < len(text) <= _LONGEST


def _parts(text: str) -> Iterator[str]:
    """A long text in parts that fit a page, cut at a space where there is one."""
    start = 0
    while start < len(text):
        end = start + _LONGEST
        space = text.rfind(" ", start, end + 1) if end < len(text) else -1
        yield text[start : space if space > start else end]
        start = space + 1 if space > start else end


@cache
def _powers(bits: int) -> tuple[Any, Any]:
    """The powers of the base modulo 2**64, and their inverses.

    An inverse scales a sum that starts at any position to what it would be at the first.
    """
    tables = np.empty((2, 2**bits), np.uint64)
    tables[0], tables[1] = _BASE, pow(_BASE, -1, 2**64)
    tables[:, 0] = _OF_A_WORD, 1
    return tuple(tables.cumprod(axis=1))


def distinct_counts(values: Indices) -> tuple[Indices, Indices]:
    """The same as `np.unique`, in half the time for a short message. It sorts in place."""
    values.sort()
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return values.take(edges[:-1]), edges[1:] - edges[:-1]


def buckets_of(keys: Any) -> Indices:
    return (keys >> np.uint64(64 - BITS)).astype(np.int32)


@dataclass(frozen=True)
class Texts:
    """A column's distinct texts, and the counts of their tokens."""

    distinct: Sequence[str]
    """As the alphabet folds them. A missing text is an empty one."""
    places: Indices
    """Which of them each row has."""
    alphabet: Alphabet

    @classmethod
    def of(cls, column: Column, alphabet: Alphabet = BY_SIGHT) -> "Texts":
        """The result is cached on the column, so that learning and encoding share the work."""
        cached: dict[Alphabet, Texts] = vars(column).setdefault("_texts", {})
        if alphabet not in cached:
            texts, codes = column.texts()
            used, rows = np.unique(codes, return_inverse=True)
            folded = (alphabet.folded(texts[code]) if code >= 0 else "" for code in used.tolist())
            places: dict[str, int] = {}
            found = np.array([places.setdefault(text, len(places)) for text in folded], np.intp)
            cached[alphabet] = cls(list(places), found[rows], alphabet)
        return cached[alphabet]

    @cached_property
    def lengths(self) -> Indices:
        return np.fromiter(map(len, self.distinct), np.intp, len(self.distinct))

    @cached_property
    def digests(self) -> Any:
        """A 64-bit hash of each text, by which parts know the texts that they share."""
        encoded = (text.encode(errors="surrogatepass") for text in self.distinct)
        joined = b"".join(blake2b(each, digest_size=8).digest() for each in encoded)
        return np.frombuffer(joined, "<u8")

    def pages(self, run_lengths: tuple[int, ...]) -> Iterator[tuple[Page, Indices]]:
        texts = list(map(single_spaced, self.distinct)) if run_lengths else self.distinct
        return pages(texts, self.alphabet)

    def counts(
        self, run_lengths: tuple[int, ...], buckets: Callable[[Any], Indices] = buckets_of
    ) -> Any:
        """How often each text has a token in each bucket, as a CSR array."""
        cached = vars(self).setdefault("_counts", {})
        if (run_lengths, buckets) not in cached:
            cached[run_lengths, buckets] = self._counted(run_lengths, buckets)
        return cached[run_lengths, buckets]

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
        # A text that is on several pages has entries from each.
        matrix.sum_duplicates()
        return matrix
