"""Two ways of giving a model the same rows must lead to the same answer to every question.

Each kind of model meets two of the identities, which the seed chooses. To try them all, with other
terms and rows, set ODDSMITH_TEST_SEED to any number.
"""

import inspect
import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.result.result import result_of
from tests.identities.kinds import DERIVATIONS, ELSEWHERE, KINDS, drawn
from tests.identities.questions import EXPORTS, OF_NEW_ROWS, QUESTIONS

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
SEED = os.environ.get("ODDSMITH_TEST_SEED")
PER_ROW = {each.method for each in OF_NEW_ROWS}
# These deal rows out at random, so they go by which rows there are, and not only by what they hold.
RESAMPLING = {"validate", "choose_threshold", "shrink(resamples, seed)"}
# These print the count of rows, or have an answer for each.
COUNTING = {"influence", "table", "report", "drift"}


def counted(case, random, name):
    """The same rows, with some of them counted more than once and some not at all."""
    rows, others = (
        each.assign(**{name: random.choice(4, len(each), p=[0.05, 0.5, 0.3, 0.15])})
        for each in (case.rows, case.others)
    )
    return replace(case, rows=rows, others=others)


def repeated(rows, name):
    return rows.loc[rows.index.repeat(rows[name])].drop(columns=name).reset_index(drop=True)


def frequencies(case, random, folder):
    short = counted(case, random, "times")
    long = replace(case, rows=repeated(short.rows, "times"), others=repeated(short.others, "times"))
    short = replace(short, options=case.options | {"weights": "times"})
    return short, long, RESAMPLING | COUNTING | PER_ROW


def trials(case, random, folder):
    def both(rows):
        rows = rows.assign(sick=random.binomial(rows.tried, 0.2 + 0.6 * rows.sick))
        halves = (
            rows.assign(tried=rows.sick, sick=1),
            rows.assign(tried=rows.tried - rows.sick, sick=0),
        )
        return rows, repeated(pd.concat(halves, ignore_index=True), "tried")

    short = counted(case, random, "tried")
    (rows, single), (others, single_others) = both(short.rows), both(short.others)
    formula = case.options["formula"].replace("sick ~", "sick / tried ~")
    short = replace(case, rows=rows, others=others, options=case.options | {"formula": formula})
    return short, replace(case, rows=single, others=single_others), RESAMPLING | COUNTING | PER_ROW


def multiples(case, random, folder):
    one = replace(case, options=case.options | {"weights": "stands_for"})
    rows, others = (
        each.assign(stands_for=1024 * each.stands_for) for each in (case.rows, case.others)
    )
    return one, replace(one, rows=rows, others=others), {"report"}


def shuffled(case, random, folder):
    rows = case.rows.iloc[random.permutation(len(case.rows))]
    return (
        case,
        replace(case, rows=rows),
        {"validate(method, resamples, workers)", "influence", "shrink(resamples, seed)"},
    )


def streamed(case, random, folder):
    for number, places in enumerate(np.array_split(np.arange(len(case.rows)), 3)):
        case.rows.iloc[places].to_parquet(folder / f"{number}.parquet", index=False)
    return case, replace(case, rows=str(folder / "*.parquet"), more={"memory": "1KB"}), set()


def saved(case, random, folder):
    return case, case, set()


def applies(identity, options):
    is_random = "missing" in options and options["missing"] == "impute"
    is_dealt = is_random or "cv" in options or {"sensitivity", "miss_cost", "time"} & options.keys()
    # A text counts once however many rows hold it, and a row of trials is one unit of a sandwich.
    may_count = not (is_dealt or {"weights", "text"} & options.keys())
    is_grouped = isinstance(options.get("formula"), str)
    return {
        frequencies: may_count,
        trials: may_count
        and "formula" in options
        and options["target"] == "sick"
        and not {"covariance", "event"} & options.keys(),
        multiples: not (is_grouped or {"solver", "correlation"} & options.keys()),
        shuffled: not is_random,
    }.get(identity, True)


def pairs():
    identities = [frequencies, trials, multiples, shuffled, streamed, saved]
    for number, (kind, options) in enumerate(KINDS.items()):
        own = [each for each in identities if applies(each, options)]
        for identity in own if SEED else np.random.default_rng(number).choice(own, 2, False):
            seed = [int(SEED or 0), number, identities.index(identity)]
            yield pytest.param(kind, identity, seed, id=f"{kind}-{identity.__name__}")


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except oddsmith.OddsmithError as error:
        return error


def fitted(case):
    model = oddsmith.fit(case.rows, **case.options, **case.more)
    derived = attempt(DERIVATIONS[case.derivation], model, case) if case.derivation else None
    return derived if isinstance(derived, oddsmith.Model) else model


def cells(answer, place=""):
    answer = answer.as_data() if hasattr(answer, "as_data") else answer
    if isinstance(answer, pd.DataFrame | pd.Series):
        answer = answer.to_dict()
    if isinstance(answer, list | tuple | np.ndarray):
        answer = dict(enumerate(answer))
    if isinstance(answer, str):  # The way to the optimum may differ.
        answer = re.sub(r"in \d+ .*steps?", "", answer)
    if not isinstance(answer, dict):
        return {place: answer}
    return {at: each for key in answer for at, each in cells(answer[key], f"{place}/{key}").items()}


def differences(one, other, identity, derivation):
    """A refusal is an answer too, if both give it."""
    if isinstance(one, Exception) or isinstance(other, Exception):
        return [] if isinstance(one, Exception) and isinstance(other, Exception) else [(one, other)]
    one, other = cells(one), cells(other)
    sizes = {"rows", "events", "approved", "bads", "confusion"}
    # A derived model knows its rows by a sketch alone, and with so few chance decides that.
    counts = {"rows", "on_training_rows"} if derivation else {"rows"}
    ignored = {frequencies: counts, trials: counts, multiples: sizes}.get(identity, set())

    def agree(left, right):
        if isinstance(left, float | int | np.number) and isinstance(right, float | int | np.number):
            return left == pytest.approx(right, rel=2e-4, abs=1e-6, nan_ok=True)
        return left is right or (pd.isna(left) and pd.isna(right)) or left == right

    places = (at for at in one | other if ignored.isdisjoint(at.split("/")))
    found = [(at, one.get(at), other.get(at)) for at in places]
    return [each for each in found if not agree(*each[1:])]


@pytest.mark.parametrize(("kind", "identity", "seed"), list(pairs()))
def test_the_answers_agree(kind, identity, seed, tmp_path):
    random = np.random.default_rng(seed)
    one, other, exempt = identity(drawn(kind, random), random, tmp_path)
    model, questions = fitted(one), QUESTIONS
    if identity is saved:
        model.save(tmp_path / "model.json")
        twin, questions = oddsmith.load(tmp_path / "model.json"), QUESTIONS + EXPORTS
        assert str(twin) == str(model)
    else:
        twin = fitted(other)
    assert (twin.names, twin.method, result_of(twin).derivation is None) == (
        model.names,
        model.method,
        result_of(model).derivation is None,
    )
    wrong, answered = {}, 0
    for question in questions:
        if exempt.isdisjoint([question.method, str(question)]):
            first = attempt(question.answer, model, one, tmp_path)
            second = attempt(question.answer, twin, other, tmp_path)
            answered += not isinstance(first, Exception)
            if found := differences(first, second, identity, one.derivation):
                wrong[str(question)] = found[0]
    assert not wrong, (one.options, one.derivation)
    assert answered >= 5


def test_every_question_has_some_kind_that_answers_it(tmp_path):
    waiting = QUESTIONS + EXPORTS
    for kind in "card", "formula", "ordinal", "tuned":
        case = replace(drawn(kind, np.random.default_rng(0)), derivation=None)
        model = fitted(case)
        waiting = [
            each
            for each in waiting
            if isinstance(attempt(each.answer, model, case, tmp_path), Exception)
        ]
    assert list(map(str, waiting)) == []


def test_every_option_is_listed():
    used = {name for options in KINDS.values() for name in options}
    assert used.isdisjoint(ELSEWHERE)
    assert used | ELSEWHERE.keys() == inspect.signature(oddsmith.fit).parameters.keys()


def test_every_method_is_listed_with_every_parameter():
    functions = inspect.getmembers(oddsmith.Model, inspect.isfunction)
    methods = {name for name, _ in functions if not name.startswith("_")}
    used = {"save": {"self", "path"}}
    for question in QUESTIONS + EXPORTS:
        used.setdefault(question.method, set()).update(question.parameters)
    offered = {
        name: inspect.signature(getattr(oddsmith.Model, name)).parameters for name in methods
    }
    # A stream gives `memory` to every method that takes it.
    assert used == {name: parameters.keys() - {"memory"} for name, parameters in offered.items()}
