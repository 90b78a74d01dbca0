"""The model file: versioned JSON that holds only names and numbers."""

import hashlib
import json
import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from oddsmith.covariance.forms import LowRank, Triangle, Uncertainty
from oddsmith.errors import ModelFileError
from oddsmith.glm.families import FAMILIES
from oddsmith.notes import Note, SavedNote, Topic
from oddsmith.result.record import Record, Settings
from oddsmith.result.result import Result
from oddsmith.solve.estimate import Method
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.guesses import Fills
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import LevelGap
from oddsmith.terms.kinds.numbers import Gap
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Roles
from oddsmith.terms.schema import SavedTerm, Schema
from oddsmith.util.files import PathLike, require_ending, require_writable, write_atomically

FORMAT, VERSION = "oddsmith model", 4
LARGEST_FILE = 2**30
_MOST_SPELT_OUT = 200
"""Coefficients whose covariance is written in decimals."""
_OF_DATA = ".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".dta", ".sav", ".gz", ".zip"


@dataclass(frozen=True)
class _Version1Settings:
    weights: str | None
    offset: str | None


@dataclass(frozen=True)
class _Version1:
    outcome: Outcome
    settings: _Version1Settings
    method: Method
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Packed:
    """A large covariance, as little-endian doubles in base64. Decimals would be slow to read."""

    numbers: bytes
    """The lower triangle; or, if it has a `rank`, the diagonal and then each row of the root."""
    rank: int | None = None
    subtracted: int = 0
    partial: bool = False


@dataclass(frozen=True, kw_only=True)
class _Document(Record):
    coefficients: dict[str, float | list[float]]
    """A multinomial model has one for each class."""
    notes: tuple[str, ...] = ()
    note_topics: tuple[Topic, ...] | None = None
    aliased: tuple[str, ...]
    separated_by: tuple[str, ...]
    intercept: bool = True
    terms: tuple[SavedTerm, ...]
    unused: tuple[Bins, ...] = ()
    fills: Fills | None = None
    pairs: dict[str, tuple[float, float]] | None = None
    covariance: list[float] | None
    """The lower triangle, row by row, unless it is packed."""
    packed: _Packed | None = None


def save(model: Result, path: PathLike) -> None:
    require_writable(path)
    require_ending(path, ".json")
    text = msgspec.json.format(msgspec.json.encode(content_of(model)), indent=1) + b"\n"
    if len(text) > LARGEST_FILE:
        raise ModelFileError(
            "The model would take over 1 GiB, the limit for a file. Make it smaller."
        )
    write_atomically(path, text)


def content_of(model: Result) -> dict[str, Any]:
    """What the model's file holds, with the `checksum` that tells one model from another."""
    (covariance, packed), groups = _stored(model.uncertainty), model.random_intercept
    document = _Document(
        **_record_of(replace(model, random_intercept=groups and groups.as_saved())),
        coefficients=dict(zip(model.names, model.estimates.T.tolist(), strict=True)),
        notes=model.notes,
        note_topics=tuple(note.topic for note in model.typed_notes),
        aliased=model.aliased_names,
        separated_by=model.separating_names,
        intercept=model.schema.intercept,
        terms=cast(tuple[SavedTerm, ...], model.schema.terms),
        unused=model.schema.unused,
        fills=model.schema.fills,
        pairs=None if model.schema.pairs is None else dict(model.schema.pairs),
        covariance=covariance,
        packed=packed,
    )
    content = {"format": FORMAT, "format_version": VERSION, **msgspec.to_builtins(document)}
    return content | {"checksum": checksum(content)}


def load(path: PathLike) -> Result:
    try:
        with Path(path).expanduser().open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > LARGEST_FILE
            raw = bytearray()
            # A read reserves all that it asks for, and a pipe does not tell its size.
            while not too_large and (block := file.read(2**16)):
                raw += block
                too_large = len(raw) > LARGEST_FILE
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if too_large:
        raise ModelFileError(f"{path} is over 1 GiB, too large for a model file. Check the path.")
    try:
        content = json.loads(raw)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise ValueError("it does not say that it is an oddsmith model")
        version = msgspec.convert(content.get("format_version"), int)
        if version <= VERSION:
            _require(content.pop("checksum", None) == checksum(content), "its checksum differs")
            content = _from_version_1(content) if version == 1 else content
            content = _from_version_2(content) if version <= 2 else content
            return _model(msgspec.convert(content, _Document))
    except (ValueError, OverflowError, RecursionError, msgspec.ValidationError) as error:
        if Path(path).suffix.lower() in _OF_DATA:
            raise ModelFileError(
                f"{path} is not a model file. Give the model's .json file first, and then the data."
            ) from None
        raise ModelFileError(
            f"{path} is damaged or is not a model file: {error}. Restore it from a copy, or fit "
            "the model again."
        ) from None
    raise ModelFileError(
        f"{path} has format version {version}, from a newer release; this one reads up to version "
        f"{VERSION}. Upgrade oddsmith."
    )


def checksum(content: dict[str, Any]) -> str:
    """A checksum of the values, not the bytes, so that a tool may reindent or reorder the file."""
    match content:
        case {"packed": {"numbers": str(numbers)} as packed}:  # Spared three trips through JSON.
            digest = hashlib.sha256(numbers.encode()).hexdigest()
            content = content | {"packed": packed | {"numbers": digest}}
    values = json.loads(json.dumps(content, allow_nan=False), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _record_of(either: Record) -> dict[str, Any]:
    return {field.name: getattr(either, field.name) for field in fields(Record)}


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _stored(uncertainty: Uncertainty | None) -> tuple[list[float] | None, _Packed | None]:
    match uncertainty:
        case Triangle(lower) if uncertainty.size <= _MOST_SPELT_OUT:
            return lower.tolist(), None
        case Triangle(lower):
            return None, _Packed(lower.astype("<f8", copy=False).tobytes())
        case LowRank(root, diagonal, subtracted, partial=partial):
            numbers = np.vstack([diagonal, root], dtype="<f8").tobytes()
            return None, _Packed(numbers, len(root), subtracted, partial)
    return None, None


def _uncertainty(document: _Document, size: int) -> Uncertainty | None:
    packed, wrong = document.packed, "its covariance has the wrong size"
    if packed is None and document.covariance is None:
        return None
    numbers = np.frombuffer(packed.numbers, "<f8") if packed else np.array(document.covariance)
    if packed is None or packed.rank is None:
        _require(len(numbers) == size * (size + 1) // 2, wrong)
        return Triangle(numbers)
    _require(len(numbers) == (packed.rank + 1) * size, wrong)
    _require(0 <= packed.subtracted <= packed.rank, wrong)
    return LowRank(
        numbers[size:].reshape(-1, size), numbers[:size], packed.subtracted, partial=packed.partial
    )


def _notes(document: _Document) -> tuple[Note, ...]:
    if document.note_topics is None:
        return tuple(map(SavedNote.without_topic, document.notes))
    _require(len(document.note_topics) == len(document.notes), "its notes and topics do not match")
    return tuple(map(SavedNote, document.notes, document.note_topics))


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew the target, the weights and the offset only by the names of their columns."""
    old = msgspec.convert(content, _Version1)
    offset = old.settings.offset
    roles = Roles(
        target=Expression.of(old.outcome.column),
        weights=old.settings.weights,
        offset=None if offset is None else Expression.of(offset),
    )
    settings = content["settings"]
    if old.method == "firth" and not any("intercept refitted" in note for note in old.notes):
        settings = settings | {"recipe": {"firth": True, "missing": settings.get("missing")}}
    return content | {"roles": msgspec.to_builtins(roles), "settings": settings}


def _from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """A recipe omits defaults, and these two had other defaults in version 2."""
    settings = msgspec.convert(content.get("settings"), Settings)
    then = {"missing": settings.missing, "weighting": "frequency"}
    return content | {"settings": content["settings"] | {"recipe": settings.as_requested() | then}}


def _require_sound(document: _Document) -> None:
    statistics, outcome = document.statistics, document.outcome
    _require(outcome.family in FAMILIES, "its family is unknown")
    family, ending = outcome.distribution, document.convergence
    _require(
        (statistics.total_weight > 0 and statistics.rows > 0) or bool(document.derivation),
        "it was fitted on no rows",
    )
    _require(statistics.loss >= 0 and statistics.null_loss >= 0, "a loss is negative")
    if family.has_event:
        known = len(set(outcome.classes)) == 2 and outcome.event in outcome.classes
        _require(known and 0 <= document.threshold <= 1, "its classes or threshold are wrong")
    else:
        _require((outcome.event, document.scale, document.prior) == (None,) * 3, "it has no event")
    counted = len(set(outcome.counted)) == len(outcome.counted) == 2 and family.lowest == 0
    _require(counted or not outcome.counted, "its counted classes are wrong")
    _require(family.has_event or not outcome.ham_folders, "its folders are of another family")
    _require(family.has_classes == bool(outcome.classes), "its classes are of another family")
    known = outcome.reference in outcome.classes
    _require(known or not family.by_class, "its reference class is unknown")
    several = isinstance(statistics.mean_response, list)
    _require(
        several == (family.by_class or outcome.is_ordered), "its statistics are of another family"
    )
    _require(
        bool(family.variance_components) == bool(document.random_intercept), "its groups are wrong"
    )
    _require(
        not outcome.grouping or outcome.family == "logistic", "its groups are of another family"
    )
    _require(all(0 <= at < len(outcome.classes) - 1 for at in outcome.bands), "its bands are wrong")
    _require(len({*map(str, outcome.classes)}) == len(outcome.classes), "a class is repeated")
    _require((ending.solver == "newton") == (ending.stop == "optimum"), "its solver is wrong")


def _model(document: _Document) -> Result:
    _require_sound(document)
    schema = Schema(
        document.terms, document.intercept, document.unused, document.fills, pairs=document.pairs
    )
    outcome, coefficients = document.outcome, document.coefficients
    schema = schema.with_cuts(outcome.cuts)
    _require(sum(term.width for term in schema.terms) <= len(coefficients), "it lacks coefficients")
    _require(sorted(schema.names) == sorted(coefficients), "terms and coefficients do not match")
    _require({*document.aliased, *document.separated_by} <= {*schema.names}, "a name is unknown")
    estimates = np.array([coefficients[name] for name in schema.names]).T.copy()
    equations = (len(outcome.classes),) * outcome.distribution.by_class
    _require(estimates.shape[:-1] == equations, "a class has no estimates")
    model = Result(
        **_record_of(document),
        schema=schema,
        estimates=estimates,
        uncertainty=_uncertainty(document, estimates.size),
        aliased_names=document.aliased,
        separating_names=document.separated_by,
        typed_notes=_notes(document),
    )
    _require(
        not schema.cuts or bool((np.diff(estimates[: schema.leading]) >= 0).all()),
        "its cuts are out of order",
    )
    marks = {term.label for term in schema.terms if isinstance(term, Gap | LevelGap)}
    _require(marks.issuperset(model.gap_names), "a gap has no term")
    _require(schema.is_smooth == bool(model.smoothing), "its smooth terms are wrong")
    spreads = model.statistics.spreads
    _require(spreads is None or len(spreads) == len(schema.terms), "its terms' spreads are wrong")
    sketch = model.statistics.sketch
    _require(not sketch or len(sketch.estimates) in (0, estimates.size), "its sketch is wrong")
    if pooling := model.pooling:
        sizes = {len(each) for each in pooling.estimates}
        _require(
            len(pooling.estimates) > 1 and sizes == {estimates.size}, "its imputations are wrong"
        )
    shape = *equations, len(schema.names) - len(model.gap_names)
    _require(not model.curvature or model.curvature.suits(shape), "its curvature is wrong")
    _require(not model.uncertainty or model.test_df > 0, "its errors have no degrees of freedom")
    return model
