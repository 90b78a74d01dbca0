"""The arguments that commands share, and the flags that come from the table of options."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import oddsmith
from oddsmith.io.dialect import Dialect
from oddsmith.options import Unseen
from oddsmith.options.entry import Option, Syntax, options_of
from oddsmith.options.table import FitOptions, ReadingOptions, ScoringOptions

if TYPE_CHECKING:
    from oddsmith.io.streams.sources import DataSource
    from oddsmith.model import Model

OPTIONS = options_of(FitOptions) | options_of(ScoringOptions)
READING_OPTIONS = options_of(ReadingOptions)
_NAMED_VALUE = re.compile(r"([^=]*=.*?)(?:,(?=[^,=]+=)|$)", re.DOTALL)
_PAIR = re.compile(r"(.+?)=([^,=]*)(?:,|$)")


def flag_for(name: str, under_heading: bool = False) -> Any:
    """Typer's declaration of the option that the table has under that name."""
    entry = OPTIONS[name]
    spellings = []
    # Left to itself Typer adds a --no- form, which a flag that is off by default does not need.
    if entry.alias or entry.default is False:
        spellings = [_spelling(name), *filter(None, [entry.alias])]
    heading = entry.group.value if under_heading else None
    help_text = entry.command_help or entry.help
    return typer.Option(*spellings, help=help_text, metavar=entry.metavar, rich_help_panel=heading)


def _spelling(name: str) -> str:
    return f"--{name.replace('_', '-')}"


DataFile = Annotated[
    str,
    typer.Argument(
        help="A file (CSV, Parquet, Excel, Stata, R and more), a folder, a pattern, or - for "
        "standard input."
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit --out.")]
ModelOut = Annotated[
    Path | None, typer.Option(help="Save the model in this file.", metavar="MODEL")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Subgroups = Annotated[
    str | None, typer.Option(help="Also measure each level of this column.", metavar="COLUMN")
]
Resamples = Annotated[int, typer.Option(help="How many resamples the bootstrap validates on.")]
TestRows = Annotated[
    str | None, typer.Option(help="Other rows for the report to measure on.", metavar="DATA")
]
Threshold = Annotated[
    float | None, typer.Option(help="Use this probability in place of the model's own threshold.")
]
PopulationRate = Annotated[
    float | None,
    typer.Option(
        help="If these rows were sampled on their outcome, the event rate to weight them to."
    ),
]
UnseenLevels = Annotated[Unseen, flag_for("unseen")]
Memory = Annotated[str | None, flag_for("memory")]
Labels = Annotated[list[str] | None, flag_for("labels")]


def with_flags(
    options: Iterable[Option], parameter: str, gather: Callable[[dict[str, Any]], Any]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each option. Its `parameter` gets what `gather` makes of them."""
    added = [_parameter_for(each) for each in options]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [each for each in signature(command).parameters.values() if each.name != parameter]

        @wraps(command)
        def run(**given: Any) -> None:
            gathered = gather({each.name: given.pop(each.name) for each in added})
            command(**given, **{parameter: gathered})

        run.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return run

    return decorate


def _parameter_for(entry: Option) -> Parameter:
    """A flag whose default cannot be written in its syntax is `None` unless it is given."""
    kind, default = entry.annotation, entry.default
    if entry.syntax:
        kind = _SYNTAXES[entry.syntax][0] | None
        if entry.syntax == "number_or_word":
            default = str(default)
        elif not isinstance(default, int):
            default = None
    annotation = Annotated[kind, flag_for(entry.name, under_heading=True)]  # type: ignore[valid-type]
    return Parameter(entry.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def parsed(flags: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """The flags that have values, as keywords of `oddsmith.fit` for a table of those columns."""
    options = {}
    for name, value in flags.items():
        if value is not None:
            syntax = OPTIONS[name].syntax
            options[name] = (
                _SYNTAXES[syntax][1](value, _spelling(name), columns) if syntax else value
            )
    return options


def _dialect_of(flags: dict[str, Any]) -> Dialect:
    _spare_pandas()
    return Dialect.among(flags)


def load_model(
    path: Path, dialect: Dialect, memory: str | None
) -> tuple["Model", Callable[[str], "DataSource"]]:
    """A saved model, and a function that opens a file by looking for the model's columns."""
    from oddsmith.io.streams.sources import DataSource
    from oddsmith.result.result import result_of

    model = oddsmith.load(path)
    dialect = replace(dialect, wanted=result_of(model).dialect_for(path).wanted)
    return model, lambda data: DataSource.of(data, dialect, memory)


def _spare_pandas() -> None:
    """Keep Arrow from importing pandas, which would take a fifth of a short job's time.

    Arrow imports it to see whether its first input is a Series. If that import fails once, Arrow
    tries again only when it is asked for a pandas object.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas:
    """An import hook under which pandas seems not to be installed."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ImportError(name)


def column_list(values: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """From an option that may be repeated or hold commas. A column's own commas are kept."""
    return [
        name.strip()
        for value in values or ()
        for name in ([value] if value in known else value.split(","))
    ]


def pairs_of(values: Sequence[str] | None, option: str) -> dict[str, str]:
    """From `a=1,b=2`, which may be repeated. A value may hold commas, if no = follows them."""
    return dict(_pairs(values, option))


def _pairs(values: Sequence[str] | None, option: str) -> list[tuple[str, str]]:
    # The first name of each may hold commas too.
    parts = [part for value in values or () for part in _NAMED_VALUE.findall(value) or [value]]
    if wrong := [part for part in parts if "=" not in part]:
        raise oddsmith.OddsmithError(f"{option} cannot be {wrong[0]!r}. Write it as NAME=VALUE.")
    # A name may be a formula's term, such as I(status == 2).
    pairs = (re.split(r"=(?![^(]*\).*=)", part, maxsplit=1) for part in parts)
    return [(name.strip(), value.strip()) for name, value in pairs]


def number_or_word(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _numbers_by_name(values: list[str], flag: str) -> Any:
    """From one number, or from pairs such as `age=0,income=2`. A name may hold commas."""
    text = ",".join(values)
    if "=" not in text:
        return number_or_word(text) if text else None
    if rest := _PAIR.sub("", text):
        raise oddsmith.OddsmithError(f"{flag} cannot be {rest!r}. Write it as NAME=VALUE.")
    return {name.strip(): number_or_word(value) for name, value in _PAIR.findall(text)}


def _codes(values: list[str], flag: str) -> Any:
    """From `-1,-9`, or by column, as in `age=-1,-9,income=0`."""
    if not any("=" in each for each in values):
        return [number_or_word(code) for each in values for code in each.split(",") if code]
    by_column: dict[str, list[Any]] = {}
    for name, codes in _pairs(values, flag):
        by_column.setdefault(name, []).extend(map(number_or_word, codes.split(",")))
    return by_column


def _special_codes(values: list[str], flag: str) -> Any:
    if values == ["auto"]:
        return "auto"
    return [] if values == ["none"] else _codes(values, flag)


def _grades(values: list[str], flag: str) -> Any:
    """From `A=600,B=560`, or from the points alone."""
    return (
        _numbers_by_name(values, flag) if "=" in "".join(values) else _codes(values, flag) or None
    )


def _levels(values: list[str]) -> list[str]:
    """From one list with commas. If the flag is repeated, each value is a level, commas and all."""
    return values if len(values) > 1 else column_list(values, ())


def _bins(values: list[str], flag: str) -> dict[str, list[Any]]:
    """From cuts such as `age=25,35`, or from groups such as `use=car|van,home`."""
    bins: dict[str, list[Any]] = {}
    for name, text in pairs_of(values, flag).items():
        parts = text.split(",")
        bins[name] = [level_or_gap(part) and number_or_word(part) for part in parts]
        if not all(isinstance(cut, float | None) for cut in bins[name]):
            bins[name] = [list(map(level_or_gap, part.split("|"))) for part in parts]
    return bins


def level_or_gap(text: str) -> str | None:
    return None if text.strip() == "(missing)" else text.strip()


# For each syntax: the type that Typer reads, and a function of that value, the flag's spelling and
# the table's columns, which gives the option's value.
_SYNTAXES: dict[Syntax, tuple[Any, Callable[[Any, str, Sequence[str]], Any]]] = {
    "text": (str, lambda text, *_: text),
    "whole_number": (int, lambda number, *_: number),
    "switch": (bool, lambda is_on, *_: is_on),
    "number_or_word": (str, lambda text, *_: number_or_word(text)),
    "column_or_none": (str, lambda name, *_: False if name == "none" else name),
    "columns": (list[str], lambda values, _, columns: column_list(values, columns)),
    "levels": (list[str], lambda values, *_: _levels(values)),
    "numbers_by_name": (list[str], lambda values, flag, _: _numbers_by_name(values, flag)),
    "text_by_name": (list[str], lambda values, flag, _: pairs_of(values, flag)),
    "codes": (list[str], lambda values, flag, _: _codes(values, flag)),
    "special_codes": (list[str], lambda values, flag, _: _special_codes(values, flag)),
    "bins": (list[str], lambda values, flag, _: _bins(values, flag)),
    "grades": (list[str], lambda values, flag, _: _grades(values, flag)),
}

reads_a_table = with_flags(READING_OPTIONS.values(), "dialect", _dialect_of)
"""Adds the flags that say how a file is written. The command gets them as its `dialect`."""
