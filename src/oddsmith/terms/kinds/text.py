"""Free text as tf-idf of its words and of the runs of letters within them, in any script.

Text is split at spaces into pieces. Each distinct piece is taken apart only once, so the work
follows the vocabulary and not the length of the text.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import blake2b
from itertools import chain
from math import isqrt
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddsmith.caching import cached_property
from oddsmith.data.sums import Keyed
from oddsmith.design.arrays import Floats, Indices
from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import Column
from oddsmith.terms.algebra import Walk
from oddsmith.terms.encoded import Entries
from oddsmith.terms.inputs import Input
from oddsmith.terms.learners import Examples, Learner, Lesson
from oddsmith.terms.plan import Wanted
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import OneColumn, Term
from oddsmith.wording import count, quote

# One for each place in a run. They are the fractional bits of the square roots of primes.
_FACTORS = np.array([isqrt(prime << 128) % 2**64 | 1 for prime in (2, 3, 5, 7, 11)], np.uint64)
_LONGEST = len(_FACTORS)
_PIECES_AT_ONCE = 10_000
# A run costs a hundred bytes while it is worked on, so many are dealt into lots.
_LETTERS_TO_A_LOT, _MOST_LOTS = 2**20, 16
_MOST_TOKENS = 250_000
"""Of each kind. The commonest are kept."""
# Of tokens or texts. Past this many, the rarest are forgotten as parts are joined.
_MOST_COUNTED = 4 * _MOST_TOKENS


class Text(OneColumn, tag="text", frozen=True):
    words: tuple[str, ...]
    runs: tuple[str, ...]
    """Runs of 2 to 5 characters. A space marks the start or the end of a piece."""
    rows_with: tuple[int, ...]
    """How many of the distinct training texts have each word, and then each run."""
    texts: int

    def __post_init__(self) -> None:
        counted = len(self.rows_with) == len(self.words) + len(self.runs)
        if not counted or not all(0 < each <= self.texts < 2**53 for each in self.rows_with):
            raise ValueError("a vocabulary and its counts do not match")

    @cached_property
    def names(self) -> list[str]:
        runs = (f'"{run}"' for run in self.runs)
        return [f"{self.column}[{token}]" for token in chain(self.words, runs)]

    @classmethod
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        """A text counts once however often it recurs, so the parts that hold it share it out."""
        name = wanted.label

        def held(part: Examples) -> Keyed:
            keys = _texts_and_keys(part, name)[1]
            return Keyed.distinct(keys, np.ones((len(keys), 1)), _MOST_COUNTED)

        keys, holders = (yield held).items()
        keys, holders = keys[holders[:, 0] > 1], holders[holders[:, 0] > 1, 0]

        def counted(part: Examples) -> tuple[Keyed, Keyed, float]:
            texts, own = _texts_and_keys(part, name)
            return _count_tokens(texts, 1 / np.append(holders, 1)[_places(own, keys)])

        *tokens, texts = yield counted
        words, runs = map(_common, tokens)
        notes.append(
            f"{quote(name)} is free text, taken as {count(len(words), 'word')} and "
            f"{count(len(runs), 'run')} of characters."
        )
        return cls(name, tuple(words), tuple(runs), (*words.values(), *runs.values()), round(texts))

    @property
    def width(self) -> int:
        return len(self.rows_with)

    def wanted(self) -> tuple[Wanted, ...]:
        return (Wanted.of(self.column, form="text"),)

    def inputs(self) -> list[Input]:
        return [Input(self.column, "text")]

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        raise OddsmithError(
            f"The free-text term {quote(self.column)} cannot be exported to {walk.algebra.name}. "
            "Score with the model file, or fit without that column."
        )

    def definitions(self) -> list[str]:
        return [f"{self.column}[token] is the token's tf-idf in a row scaled to length 1"]

    def contributions(self, reader: Reader, coefficients: Floats) -> tuple[list[str], Any]:
        words, effects = self.by_word(reader.table.column(self.column), coefficients)
        return [f"{self.column}[{word}]" for word in words], effects

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        words, effects = self.by_word(reader.table.column(self.column), coefficients)
        named, height = self._named(words), reader.table.rows
        rows = np.arange(height).repeat(np.diff(effects.indptr))
        order, rank = np.lexsort((-effects.data, rows)), np.arange(len(rows)) - effects.indptr[rows]
        for place in range(most):
            size, text, at = np.zeros(height), np.full(height, None), order[rank == place]
            size[rows[at]], text[rows[at]] = effects.data[at], named[effects.indices[at]]
            yield size, text

    def encode(self, reader: Reader) -> Entries:
        column = reader.table.column(self.column)
        reader.allow_gaps(column, column.labels().codes < 0)
        texts, places = distinct_texts(column)
        return Entries(self.features(texts)[0][places])

    def features(self, texts: Sequence[str]) -> tuple[Any, Any, Any, list[str]]:
        """A row for each text. To explain it: its pieces' counts, their tokens, and the pieces."""
        pieces, uses = _split(texts, str.split)
        words, in_pieces = _split(pieces, _words)
        places = _places(words, self.words)
        tokens = in_pieces @ _tally(np.arange(len(words)), places, len(words), self.width)
        for length, _, keys, owners, repeats in _runs(*_letters(pieces)):
            places, known = self._run_keys[length]
            tokens += _tally(owners, places[_places(keys, known)], len(pieces), self.width, repeats)
        matrix = (uses @ tokens).tocsc().tocsr()  # The quickest way to sort its entries.
        matrix.data = (1 + np.log(matrix.data)) * self._idf[matrix.indices]
        sizes = np.diff(matrix.indptr)
        starts = matrix.indptr[:-1][sizes > 0]
        matrix.data /= np.sqrt(np.add.reduceat(matrix.data**2, starts)).repeat(sizes[sizes > 0])
        return matrix, uses, tokens, pieces

    def by_word(self, column: Column, coefficients: Floats) -> tuple[list[str], Any]:
        """The words that occur, and each one's part of each row's effect, as a CSR array.

        A token's part is shared among the pieces that hold it.
        """
        texts, places = distinct_texts(column)
        matrix, uses, tokens, pieces = self.features(texts)
        matrix.data *= coefficients[matrix.indices] / (uses @ tokens).tocsc().tocsr().data
        owners = np.arange(len(texts)).repeat(np.diff(uses.indptr))
        for start in range(0, len(owners), _PIECES_AT_ONCE):
            some = slice(start, start + _PIECES_AT_ONCE)
            uses.data[some] *= (matrix[owners[some]] * tokens[uses.indices[some]]).sum(axis=1)
        words, spelt = _split(pieces, lambda piece: [" ".join(_words(piece)) or piece])
        return words, (uses @ spelt)[places]

    def telling_words(self, coefficients: Floats, most: int) -> list[tuple[str, float]]:
        """From each end, with their effects. A word that is both strong and common tells most."""
        effects = self.features(self.words)[0] @ coefficients
        order = np.argsort(-effects * np.log(self.rows_with[: len(self.words)]), kind="stable")
        shown = [*order[effects[order] > 0][:most], *order[effects[order] < 0][-most:]]
        return [(self.words[place], float(effects[place])) for place in shown]

    @cached_property
    def _run_keys(self) -> list[tuple[Indices, Any]]:
        """By length: the runs' places among the coefficients and then -1, and their hashes."""
        letters = np.array(self.runs, f"U{_LONGEST}").view(np.uint32).reshape(-1, _LONGEST)
        keys, lengths = letters.astype(np.uint64) @ _FACTORS, np.count_nonzero(letters, axis=1)
        places = (np.flatnonzero(lengths == length) for length in range(_LONGEST + 1))
        return [(np.append(len(self.words) + own, -1), keys[own]) for own in places]

    @cached_property
    def _idf(self) -> Floats:
        return 1 + np.log((1 + self.texts) / (1 + np.array(self.rows_with)))


def _texts_and_keys(part: Examples, name: str) -> tuple[list[str], Any]:
    texts = [text for text in distinct_texts(part.rows.table.column(name))[0] if text]
    digests = (blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return texts, np.frombuffer(b"".join(digests), np.uint64)


def _count_tokens(texts: list[str], shares: Floats) -> tuple[Keyed, Keyed, float]:
    """The texts that have each word, those that have each run, and all of them."""
    pieces, uses = _split(texts, str.split)
    (words, in_pieces), (letters, pieces_of) = _split(pieces, _words), _letters(pieces)

    def counted(tokens: Any) -> Floats:
        found = uses @ tokens
        found.data[:] = 1.0
        return np.asarray(shares @ found)

    runs = np.empty((3, 0))  # For each, the texts that have it, where it starts, and its length.
    for length, starts, keys, owners, _ in _runs(letters, pieces_of):
        codes = np.asarray(_arrow(keys).dictionary_encode().indices)
        found = np.full((3, codes.max(initial=-1) + 1), float(length))
        found[0] = counted(_tally(owners, codes, len(pieces), found.shape[1]))
        found[1, codes] = starts
        if (runs := np.hstack([runs, found])).shape[1] > _MOST_COUNTED:
            runs = runs[:, np.argpartition(-runs[0], _MOST_COUNTED)[:_MOST_COUNTED]]
    spelt = sliding_window_view(letters, _LONGEST)[runs[1].astype(np.intp)]
    spelt *= np.arange(_LONGEST) < runs[2, :, None]
    by_run = Keyed.distinct(spelt.view(f"U{_LONGEST}")[:, 0], runs[:1].T, _MOST_COUNTED)
    by_word = Keyed.distinct(np.array(words, object), counted(in_pieces)[:, None], _MOST_COUNTED)
    return by_word, by_run, float(shares.sum())


def _common(tokens: Keyed) -> dict[str, int]:
    """A token of only one text could teach nothing, and might be private, so it is not kept."""
    names, totals = tokens.items()
    counts = np.rint(totals[:, 0]).astype(np.int64)
    least = max(2, np.sort(counts)[-_MOST_TOKENS] + 1) if len(counts) > _MOST_TOKENS else 2
    kept = counts >= least
    return dict(sorted(zip(names[kept].tolist(), counts[kept].tolist(), strict=True)))


def distinct_texts(column: Column) -> tuple[list[str], Indices]:
    """In lower case, and which of them each row has. A missing text is an empty one."""
    labels, places = column.labels(), dict[str, int]()
    used = np.unique(labels.codes)
    texts = (str(labels.levels[code]) if code >= 0 else "" for code in used.tolist())
    folded = (
        " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\0", " ").split())
        for text in texts
    )
    found = np.array([places.setdefault(text, len(places)) for text in folded], dtype=np.intp)
    return list(places), found[np.searchsorted(used, labels.codes)]


def _letters(pieces: list[str]) -> tuple[Any, Indices]:
    """Of the pieces, each between spaces, and whose they are. A run's room is left at the end."""
    text = f" {'  '.join(pieces)} " * bool(pieces) + " " * _LONGEST
    sizes = [len(piece) + 2 for piece in pieces] + [1] * _LONGEST
    owners = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    return np.frombuffer(text.encode("utf-32-le"), np.uint32), owners


def _runs(letters: Any, owners: Indices) -> Iterator[tuple[int, Indices, Any, Indices, Floats]]:
    """Lots with no run in common: a length, and each run's start, hash, piece and repeats there.

    With a 64-bit hash, no run need be made as a string.
    """
    size = min(len(letters) // _LETTERS_TO_A_LOT + 1, _MOST_LOTS)
    lots = ((letters[:-_LONGEST] + letters[1 : 1 - _LONGEST]) % size).astype(np.uint8)

    def distinct(starts: Indices) -> Any:
        keys = sliding_window_view(letters, _LONGEST)[starts] @ _FACTORS + owners[starts].astype(
            "u8"
        )
        _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
        return starts[firsts], repeats

    for lot in range(size):
        starts = np.flatnonzero(lots == lot)
        repeats = np.ones(len(starts))
        if (shares := len(starts) // _LETTERS_TO_A_LOT) > 1:  # Such as one letter, over and over.
            starts, repeats = np.hstack(list(map(distinct, np.array_split(starts, shares))))
        keys, own = letters[starts] * _FACTORS[0], owners[starts]
        for last in range(1, _LONGEST):
            kept = np.flatnonzero(owners[last:][starts] == own)
            starts, keys, own, repeats = starts[kept], keys[kept], own[kept], repeats[kept]
            keys += letters[last:][starts] * _FACTORS[last]
            yield last + 1, starts, keys, own, repeats


def _split(wholes: Sequence[str], into: Callable[[str], list[str]]) -> tuple[list[str], Any]:
    """The distinct parts, and how often each whole has each."""
    parts, ends = list[str](), [0]
    for whole in wholes:
        parts += into(whole)
        ends.append(len(parts))
    encoded, rows = _arrow(parts).dictionary_encode(), np.arange(len(wholes)).repeat(np.diff(ends))
    del parts  # Or every word of a long text would be held twice.
    names = encoded.dictionary.to_pylist()
    return names, _tally(rows, np.asarray(encoded.indices), len(wholes), len(names))


def _places(found: Any, known: Any) -> Indices:
    """-1 for one that is not known."""
    from pyarrow.compute import index_in

    return np.asarray(index_in(_arrow(found), _arrow(known)).fill_null(-1))


def _arrow(tokens: Any) -> Any:
    """Of hashes or of strings."""
    import pyarrow as pa  # The estimators run without it.

    return pa.array(tokens, pa.uint64() if isinstance(tokens, np.ndarray) else pa.large_string())


def _tally(rows: Indices, columns: Indices, height: int, width: int, sizes: Any = 1.0) -> Any:
    from scipy import sparse

    kept = columns >= 0
    places = tuple(each[kept].astype(np.int32, copy=False) for each in (rows, columns))
    return sparse.csr_array(((sizes * kept)[kept], places), (height, width), np.float64)


@cache
def _spaced(character: str) -> str:
    """Letters, their accents and vowel signs, and digits make words; anything else parts them."""
    return character if unicodedata.category(character)[0] in "LMN" else " "


def _words(piece: str) -> list[str]:
    return [piece] if piece.isalnum() else "".join(map(_spaced, piece)).split()
