"""The base of the terms of free text: their tf-idf, their scores and their explanations."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import Column
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import OneColumn, SparseColumns
from oddsmith.terms.text.alphabet import LETTER, SPACE, UNSPACED_LETTERS, Alphabet
from oddsmith.terms.text.tokens import (
    BITS,
    BUCKETS,
    Page,
    Texts,
    distinct_counts,
    fits_a_page,
    pages,
    single_spaced,
)
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote

# The pieces that an explanation names: two letters of a script without spaces, or else everything
# up to the next space.
_PIECE = re.compile(f"([{UNSPACED_LETTERS}]{{1,2}})|[^\\s{UNSPACED_LETTERS}]+")


class TfIdf(OneColumn, frozen=True):
    """Each token falls in a bucket, and some buckets have a coefficient."""

    if TYPE_CHECKING:

        @property
        def alphabet(self) -> Alphabet: ...
        @property
        def run_lengths(self) -> tuple[int, ...]: ...
        @property
        def length(self) -> float:
            """The length to which each row is scaled."""

        @property
        def words(self) -> tuple[str, ...]:
            """The words that may be shown."""

        @property
        def held(self) -> Indices:
            """The buckets that have a coefficient, in rising order."""

        @property
        def idf(self) -> Floats:
            """A 0 for the buckets that have no coefficient, then the weight of each that has."""

        @property
        def buckets_of(self) -> Callable[[Any], Indices]:
            """A function from the hashes of tokens to their buckets."""

    @property
    def width(self) -> int:
        return len(self.held)

    def planned(self) -> tuple[Factor, ...]:
        return (Factor.of(self.column, form="text"),)

    def inputs(self) -> list[Input]:
        return [Input(self.column, "text", alphabet=self.alphabet)]

    def definitions(self) -> list[str]:
        row = f"a row scaled to length {self.length:g}"
        return [f"{self.column}[token] is the token's tf-idf in {row}"]

    def encode(self, reader: Reader) -> SparseColumns:
        column = reader.table.column(self.column)
        texts = Texts.of(column, self.alphabet)
        reader.check_gaps(column, texts.lengths[texts.places] == 0)
        return SparseColumns(self._features(texts)[texts.places])

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        if not hasattr(walk.algebra, "of_text"):
            raise OddsmithError(
                f"The free-text term {quote(self.column)} cannot be exported to "
                f"{walk.algebra.name}. Score with the model file, or fit without that column."
            )
        by_place = np.append(0.0, self.length * coefficients)
        return walk.algebra.of_text(self.column, self._scorer(by_place))

    def _scorer(self, coefficients: Floats) -> Callable[[str], float]:
        """Scores one text, at a cost that does not depend on how many tokens the model knows."""
        alphabet, run_lengths, places, idf = self.alphabet, self.run_lengths, self._places, self.idf

        def score(text: str) -> float:
            text = alphabet.folded(text)
            text = single_spaced(text) if run_lengths else text
            if not fits_a_page(text):
                return math.nan if text else 0.0
            keys = Page((text,), alphabet).tokens(run_lengths).keys
            buckets, counts = distinct_counts(self.buckets_of(keys))
            own = places.take(buckets)
            values = (1 + np.log(counts)) * idf.take(own)
            return float(values.dot(coefficients.take(own))) / (math.sqrt(values.dot(values)) or 1)

        return score

    def contributions(self, reader: Reader, coefficients: Floats) -> tuple[list[str], Any]:
        words, effects = self._by_word(reader.table.column(self.column), coefficients)
        return [f"{self.column}[{word}]" for word in words], effects

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        words, effects = self._by_word(reader.table.column(self.column), coefficients)
        named, height = self._named(words), reader.table.rows
        rows = np.arange(height).repeat(np.diff(effects.indptr))
        order, rank = np.lexsort((-effects.data, rows)), np.arange(len(rows)) - effects.indptr[rows]
        for place in range(most):
            size, text, at = np.zeros(height), np.full(height, None), order[rank == place]
            size[rows[at]], text[rows[at]] = effects.data[at], named[effects.indices[at]]
            yield size, text

    def telling_words(self, coefficients: Floats, most: int) -> list[tuple[str, float]]:
        """The `most` telling words each way, with their effects. Strong, common words tell most."""
        as_texts = Texts(self.words, np.empty(0, np.intp), self.alphabet)
        effects = self._features(as_texts) @ coefficients
        rarities = self.idf[self._places[self.buckets_of(keys_of(self.words, self.alphabet))]]
        order = np.argsort(effects * (rarities - self.idf.max() - 1), kind="stable")
        shown = [*order[effects[order] > 0][:most], *order[effects[order] < 0][-most:]]
        shown.sort(key=lambda place: -effects[place])
        return [(self.words[place], float(effects[place])) for place in shown]

    @cached_property
    def _places(self) -> Indices:
        """By bucket, its place in `idf`."""
        places = np.zeros(BUCKETS, np.int32)
        places[self.held] = np.arange(1, self.width + 1)
        return places

    def _values(self, counts: Any) -> tuple[Floats, Indices]:
        """For each stored entry of `counts`, its scaled tf-idf and its place in `idf`."""
        places, sizes = self._places.take(counts.indices), np.diff(counts.indptr)
        values = np.log(counts.data, dtype=np.float64)
        values += 1
        values *= self.idf.take(places)
        lengths = np.sqrt(np.add.reduceat(values**2, counts.indptr[:-1][sizes > 0]))
        values /= (np.where(lengths, lengths, 1.0) / self.length).repeat(sizes[sizes > 0])
        return values, places

    def _features(self, texts: Texts) -> Any:
        """The term's columns for each distinct text, as a CSR array."""
        from scipy import sparse

        counts = texts.counts(self.run_lengths, self.buckets_of)
        values, places = self._values(counts)
        kept = places.nonzero()[0]
        bounds = kept.searchsorted(counts.indptr).astype(counts.indptr.dtype)
        parts = values.take(kept), places.take(kept) - 1, bounds
        return sparse.csr_array(parts, (len(texts.distinct), self.width))

    def _by_word(self, column: Column, coefficients: Floats) -> tuple[list[str], Any]:
        """The words of these very texts, and each one's part of each row's effect, as a CSR array.

        A bucket's part is shared among its tokens, and each goes to the word in which it starts.
        """
        from scipy import sparse

        texts, names = Texts.of(column, self.alphabet), dict[str, int]()
        counts = texts.counts(self.run_lengths, self.buckets_of)
        values, places = self._values(counts)
        shares = values * np.append(0.0, coefficients)[places] / counts.data
        entries = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr)) << BITS | counts.indices
        found: list[Any] = [(np.empty(0), np.empty(0, np.intp), np.empty(0, np.intp))]
        for page, rows in texts.pages(self.run_lengths):
            starts, _, keys = page.tokens(self.run_lengths)
            entry_of_token = rows[page.owners(starts)] << BITS | self.buckets_of(keys)
            own = shares[entries.searchsorted(entry_of_token)]
            firsts, spelt = zip(*_pieces(page), strict=True)
            pieces = np.searchsorted(firsts, starts + (page.kinds[starts] == SPACE), "right") - 1
            words = np.array([names.setdefault(each, len(names)) for each in spelt])
            by_piece = np.bincount(pieces, own, len(words))
            found.append((by_piece, rows[page.owners(np.array(firsts))], words))
        effects, rows, words = map(np.concatenate, zip(*found, strict=True))
        matrix = sparse.csr_array((effects, (rows, words)), (counts.shape[0], len(names)))
        return list(names), matrix[texts.places]


def _pieces(page: Page) -> Iterator[tuple[int, str]]:
    """Where each `_PIECE` of a page starts, and its letters without any punctuation."""
    for match in _PIECE.finditer(page.text):
        piece = match[0]
        if not (piece.isalnum() or match[1]):
            kinds = page.kinds[match.start() : match.end()].tolist()
            pairs = zip(piece, kinds, strict=True)
            letters = "".join(character if kind >= LETTER else " " for character, kind in pairs)
            piece = single_spaced(letters) or piece
        yield match.start(), piece


def keys_of(tokens: Sequence[str], alphabet: Alphabet, are_runs: bool = False) -> Any:
    """The hashes of tokens that are spelt out."""
    found = [np.empty(0, np.uint64)]
    for page, _ in pages(tokens, alphabet):
        sizes = np.array([len(each) for each in page.texts])
        ends = (sizes + 1).cumsum()
        found.append(page.spans(ends - sizes, ends, are_runs).keys)
    return np.concatenate(found)


def idf_of(rows_with: Any, texts: int) -> Floats:
    return np.append(0.0, 1 + np.log((1 + texts) / (1.0 + rows_with)))
