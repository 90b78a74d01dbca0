"""Free text as tf-idf: hashed, or with a vocabulary as in older model files.

A hashed term spells out only the words that many of the training texts hold, so that it saves
nothing personal.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data import KeyedSums
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.notes.base import Note
from oddsmith.notes.columns import FreeTextHashed
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.tfidf import TfIdf, idf_of, keys_of
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.term import Term
from oddsmith.terms.text.alphabet import AS_WRITTEN, BY_SIGHT, Alphabet
from oddsmith.terms.text.tokens import BUCKETS, Texts, buckets_of, distinct_counts, pages
from oddsmith.util.caching import cached_property

# Runs of characters are tokens too if most texts have no more characters than this. Longer texts
# have words enough, and their runs would cost five times as much.
_SHORT = 250
_RUN_LENGTHS = 2, 4
_FEWEST_TO_SPELL = 10
# A brief text beside a long one has rows of this length, so that a word weighs alike in both.
_BRIEF_LENGTH = 0.25
# The words to spell out are sought in this many characters in all, and this many of any one text.
_EXCERPTS, _EXCERPT = 2**20, 2000
# A fit keeps no token that only one text holds. Updates do, up to this many besides their own.
_MOST_SINGLES = 10_000
_MOST_TEXTS = 1_000_000
"""Past this many distinct texts, some that recur in other parts are counted again."""


class HashedText(TfIdf, tag="hashed text", frozen=True):
    forms = ("text",)
    functions = ("text",)

    run_lengths: tuple[int, ...]
    """The lengths of the runs of characters that are tokens, besides words."""
    buckets: bytes
    """The buckets that have a coefficient. Like `rows_with`, as little-endian 32-bit integers."""
    rows_with: bytes
    """How many of the distinct training texts have a token in each of those buckets."""
    texts: int
    words: tuple[str, ...]
    length: float = 1.0

    def __post_init__(self) -> None:
        counts, held = np.frombuffer(self.rows_with, "<i4"), self.held
        rising = (np.diff(held, prepend=-1, append=BUCKETS) > 0).all()
        counted = len(counts) == len(held) and 0 <= self.texts < 2**53 and 0 < self.length <= 1
        spelt = all(0 < len(word) <= _EXCERPT for word in self.words)
        spelt &= len(self.run_lengths) < 9 and all(1 < each < 9 for each in self.run_lengths)
        if not (rising and counted and spelt and ((counts > 0) & (counts <= self.texts)).all()):
            raise ValueError("a text's buckets and their counts do not match")

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        return Factor.of(scope.column(scope.arguments(call, "x")["x"]), form="text")

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        """A text that recurs counts only once, so each part that holds it counts a share."""
        name = factor.label

        def survey(part: Observations) -> tuple[KeyedSums, Any, _Excerpts]:
            """A 1 for each distinct text, the weight of short rows less long ones, and excerpts."""
            texts = Texts.of(part.rows.table.column(name))
            ones = KeyedSums.distinct(texts.digests, np.ones((len(texts.digests), 1)), _MOST_TEXTS)
            lengths = texts.lengths[texts.places]
            short_less_long = part.each_weight @ np.where(lengths > _SHORT, -1, lengths > 0)
            return ones, short_less_long, _Excerpts.of(texts)

        parts_by_text, short_less_long, excerpts = yield survey
        is_brief = name in context.brief_texts
        run_lengths = _RUN_LENGTHS if short_less_long > 0 and not is_brief else ()
        digests, parts = parts_by_text.items()
        recurs = parts[:, 0] > 1
        parts_with = dict(zip(digests[recurs].tolist(), parts[recurs, 0].tolist(), strict=True))

        def count_tokens(part: Observations) -> tuple[KeyedSums, float]:
            texts = Texts.of(part.rows.table.column(name))
            sharers = np.array([parts_with.get(digest, 1) for digest in texts.digests.tolist()])
            shares = (texts.lengths > 0) / sharers
            return document_frequencies(texts, run_lengths, shares), shares.sum()

        by_bucket, texts = yield count_tokens
        buckets, counts = by_bucket.items()
        counts = np.rint(counts[:, 0])
        # A token that only one text has could teach nothing.
        buckets, counts = (each[counts > 1].astype("<i4").tobytes() for each in (buckets, counts))
        length = _BRIEF_LENGTH if is_brief else 1.0
        words = () if name in context.private_texts else excerpts.common_words()
        term = cls(name, run_lengths, buckets, counts, round(texts), words, length)
        notes.append(FreeTextHashed(name, term.width, has_runs=bool(run_lengths)))
        return term

    @property
    def alphabet(self) -> Alphabet:
        return BY_SIGHT

    @property
    def buckets_of(self) -> Any:
        return buckets_of

    @cached_property
    def held(self) -> Indices:
        return np.frombuffer(self.buckets, "<i4")

    @cached_property
    def idf(self) -> Floats:
        return idf_of(np.frombuffer(self.rows_with, "<i4"), self.texts)

    @cached_property
    def names(self) -> list[str]:
        spelt = dict(
            zip(buckets_of(keys_of(self.words, BY_SIGHT)).tolist(), self.words, strict=True)
        )
        column = self.column
        return [
            f"{column}[{spelt[at]}]" if at in spelt else f"{column}[#{at}]"
            for at in self.held.tolist()
        ]

    def widened(self, holders: KeyedSums, strengths: Floats) -> "HashedText":
        """With a coefficient for each bucket of these `document_frequencies` too.

        The buckets that it already has keep their counts, and so their weights. Of those that only
        one text ever held, the weakest by `strengths` make room for the new ones.
        """
        buckets, totals = holders.items()
        texts, own = self.texts or 1, np.frombuffer(self.rows_with, "<i4")
        singles = np.flatnonzero((own == 1) & ~np.isin(self.held, buckets))
        strongest_first = singles[np.argsort(-strengths[singles], kind="stable")]
        kept = np.delete(np.arange(self.width), strongest_first[_MOST_SINGLES:])
        held = np.union1d(self.held[kept], buckets).astype("<i4")
        counts = np.empty(len(held), "<i4")
        counts[held.searchsorted(buckets)] = np.minimum(np.ceil(totals[:, 0]), texts)
        counts[held.searchsorted(self.held[kept])] = own[kept]
        return changed(self, buckets=held.tobytes(), rows_with=counts.tobytes(), texts=texts)


def document_frequencies(texts: Texts, run_lengths: tuple[int, ...], shares: Floats) -> KeyedSums:
    """For each bucket, the sum of the shares of the texts that have it."""
    counts = texts.counts(run_lengths)
    each = shares.repeat(np.diff(counts.indptr))
    if len(each) < BUCKETS // 32:
        return KeyedSums.of(counts.indices, each[:, None])
    totals: Any = np.bincount(counts.indices, each)
    found = totals.nonzero()[0]
    return KeyedSums.distinct(found, totals[found, None])


@dataclass(frozen=True)
class _Excerpts:
    """The starts of the texts with the lowest digests: a sample that is the same in any order."""

    by_digest: dict[int, str]

    @classmethod
    def of(cls, texts: Texts) -> "_Excerpts":
        return cls._first(dict(zip(texts.digests.tolist(), texts.distinct, strict=True)))

    @classmethod
    def _first(cls, texts: dict[int, str]) -> "_Excerpts":
        kept, size = {}, 0
        for digest in sorted(texts):
            text = texts[digest]
            if len(text) > _EXCERPT:  # Cut it at a space, so that no half of a word is counted.
                text = text[: max(text.rfind(" ", 0, _EXCERPT), 0)]
            kept[digest] = text
            size += len(text) + 1
            if size > _EXCERPTS:
                break
        return cls(kept)

    def __add__(self, other: "_Excerpts") -> "_Excerpts":
        return self._first(self.by_digest | other.by_digest)

    def common_words(self) -> tuple[str, ...]:
        """The words that enough of the texts hold to be spelt out.

        They are counted by 48 bits of their hashes, so none is common merely by sharing a bucket.
        """
        low_bits = np.uint64(16)  # They have room for a text's number, as a page has under 2**16.
        texts = list(self.by_digest.values())
        by_page = [(page, page.words()) for page, _ in pages(texts, BY_SIGHT)]
        once_a_text: list[Any] = [np.empty(0, np.uint64)]
        for page, words in by_page:
            owners = page.owners(words.starts).astype(np.uint64)
            word_and_text = (words.keys >> low_bits << low_bits) | owners
            once_a_text.append(distinct_counts(word_and_text)[0] >> low_bits)
        keys, counts = distinct_counts(np.concatenate(once_a_text))

        unspelt, spelt = keys[counts >= _FEWEST_TO_SPELL], list[str]()
        for page, words in by_page:
            if not len(unspelt):
                break
            met, _, at = np.intersect1d(unspelt, words.keys >> low_bits, return_indices=True)
            spans = zip(words.starts[at].tolist(), words.ends[at].tolist(), strict=True)
            spelt += (page.text[start:end] for start, end in spans)
            unspelt = np.setdiff1d(unspelt, met, assume_unique=True)
        return tuple(sorted(spelt))


class Vocabulary(TfIdf, tag="text", frozen=True):
    """Free text with every token spelt out, as older model files have it. No fit makes one.

    Each token is a bucket of its own, and the last bucket takes all the tokens that it lacks.
    """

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

    @property
    def length(self) -> float:
        return 1.0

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
        keys = np.concatenate(own)
        order = np.argsort(keys)
        return _Lookup(np.append(keys[order], np.uint64(2**64 - 1)), np.append(order, BUCKETS - 1))


class _Lookup:
    """Gives the bucket of each token's hash, from a sorted table."""

    def __init__(self, keys: Any, buckets: Indices) -> None:
        self._keys, self._buckets = keys, buckets

    def __call__(self, keys: Any) -> Indices:
        places = self._keys.searchsorted(keys)
        return np.where(self._keys[places] == keys, self._buckets[places], BUCKETS - 1)
