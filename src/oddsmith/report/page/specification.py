"""The model in full, so that a reader can repeat it, and what its authors have still to say."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from oddsmith.analysis.likelihood import term_tests
from oddsmith.analysis.ordered import proportional_odds_test
from oddsmith.errors import OddsmithError
from oddsmith.report.equation import equation
from oddsmith.report.numbers import digits_for
from oddsmith.report.page import numbers
from oddsmith.report.page.blocks import Code, Items, Section, Table, Text, holding, level
from oddsmith.report.page.opening import on_the_fit
from oddsmith.report.page.subject import Subject
from oddsmith.result.inference import coefficient_columns
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.ranges import Ranges

# Rows times coefficients cubed. Beyond it, refitting for each test would take minutes.
_MOST_WORK = 10**9
_MOST_COEFFICIENTS = 600


def specification(subject: Subject) -> Section:
    model, blocks = subject.model, list[Any]()
    if not model.scale:
        blocks = [*_coefficients(subject), *_tests(subject), *_equation(subject)]
    cautions = list(on_the_fit(subject))
    if notes := [subject.sentence(note) for note in model.notes if note not in cautions]:
        blocks.append(
            Items(
                "Notes, with those of the first fit"
                if model.derivation and model.rows
                else "Notes",
                notes,
            )
        )
    return Section(
        "About the fit" if model.scale or model.schema.has_text else "The model in full", blocks
    )


def _coefficients(subject: Subject) -> Iterator[Table]:
    """Of very many there is no table. Hashed words say nothing one by one."""
    model = subject.model
    if model.schema.has_text or model.estimates.size > _MOST_COEFFICIENTS:
        return
    columns, width = coefficient_columns(model, 0.95), len(model.names)
    rows = [["", "Estimate", "Standard error", "p-value"]]
    classes = model.compared_classes if model.distribution.by_class else [0]
    for place, at in enumerate(classes):
        own = {key: column[place * width :][:width] for key, column in columns.items()}
        if model.distribution.by_class:
            rows.append([f"{subject.target} = {model.classes[at]}"])
        rows += _of_one_equation(subject, own)
    notes = {
        "They are log odds, for one unit of each term.": model.distribution.has_classes,
        "A cut is the log odds of the lower level or less, where all the terms are "
        "0.": model.schema.cuts,
        "The parts of a curve mean nothing one by one.": any(
            term.is_curved for term in model.schema.terms
        ),
        "P-values are Wald's.": model.uncertainty,
    }
    scope = "" if model.derivation else f"From {subject.own_rows}."
    yield Table("Coefficients", "Coefficients", scope, rows, holding(notes))


def _of_one_equation(subject: Subject, columns: dict[str, Any]) -> Iterator[list[str]]:
    model, schema = subject.model, subject.model.schema
    lacking = np.full(len(model.names), np.nan)
    errors, p_values = (columns.get(key, lacking) for key in ("std_error", "p_value"))

    def cells(place: int, is_tested: bool = True) -> list[str]:
        estimate, error = columns["estimate"][place], errors[place]
        if np.isnan(estimate):
            return ["left out"]
        digits = digits_for(estimate if np.isnan(error) else error)
        if np.isnan(error):
            return [numbers.fixed(estimate, digits)]
        tested = [numbers.p_value(p_values[place])] * is_tested
        return [numbers.fixed(estimate, digits), numbers.fixed(error, digits), *tested]

    if schema.intercept:
        yield [schema.names[0], *cells(0)]
    for term, span in zip(schema.terms, schema.places, strict=True):
        places = range(span.start, span.stop)
        if isinstance(term, Category | Ranges) and not model.distribution.by_class:
            yield [subject.term(term.label)]
            values = [["reference"]] * term.reference + [cells(place) for place in places]
            for name, own in zip(term.level_names, values, strict=True):
                yield [level(name), *own]
        else:
            yield from ([subject.term(schema.names[place]), *cells(place)] for place in places)
    if schema.cuts:
        yield ["Cuts"]
        yield from ([level(schema.cuts[at]), *cells(at, False)] for at in model.outcome.band_cuts)


def _tests(subject: Subject) -> Iterator[Table]:
    study = subject.study.complete
    model, scope = study.model, f"On {subject.own_rows}."
    is_affordable = model.rows * model.estimates.size**3 <= _MOST_WORK
    if not (model.uncertainty and model.schema.terms and is_affordable):
        return

    def rows(frame: Any, statistic: str) -> list[list[str]]:
        return [["Term", "df", statistic, "p-value"]] + [
            [subject.term(str(name)), numbers.whole(df), numbers.index(value), numbers.p_value(p)]
            for name, df, value, p in frame[["df", "statistic", "p_value"]].itertuples()
        ]

    tests = term_tests(model, lambda: study)
    usual = tests["test"].mode()[0]
    others = [
        f"{test} for {subject.term(str(name))}"
        for name, test in tests["test"].items()
        if test != usual
    ]
    note = f"Each term is tested beside the others. The test: {'; '.join([usual, *others])}."
    yield Table("Tests", "Tests of the terms", scope, rows(tests, "Statistic"), [note])
    if model.outcome.is_ordered and len(model.classes) > 2:
        with suppress(OddsmithError):  # Such as for a survey, which has no likelihood.
            note = "A small p-value says that the term's odds ratio differs between the cuts."
            found = rows(proportional_odds_test(study), "Likelihood ratio")
            yield Table("Proportional odds", "Tests of proportional odds", scope, found, [note])


def _equation(subject: Subject) -> Iterator[Any]:
    model, lines = subject.model, equation(subject.model)
    if formula := model.settings.formula:
        yield Code("Formula", " ".join(formula.split()))
    if model.schema.has_text:
        yield Text("The weights of the words are too many to print. They are in the model file.")
    elif lines[1:]:
        yield Code("Equation", "\n".join(lines))
    else:
        yield Text(lines[0])
    used = dict.fromkeys([*model.roles.columns, *subject.study.inputs])
    key = [[name, label] for name in used if (label := model.label_of(name)) != name]
    if key and (formula or lines[1:]):
        rows = [["Name", "Label"], *key]
        yield Table("Names", "The columns' names in the data", "", rows, words=["Label"])


def for_the_authors(subject: Subject) -> Section | None:
    """TRIPOD+AI is for models that predict from a person's measurements."""
    model, found = subject.model, subject.found
    if model.scale or model.schema.has_text or model.outcome.grouping == "matched":
        return None
    checked = ", internal validation" * bool(found.validation)
    checked += ", validation on other rows" * found.is_external
    is_unweighted = not (model.prior or model.roles.weights or model.derivation)
    sentences = {
        "This page covers what software can of the TRIPOD+AI checklist: the numbers of rows and "
        "events, missing data, the handling of predictors, the method, the model's output, its "
        f"full specification{checked} and performance.": True,
        "The intercept was corrected from the sample's event rate to the "
        "population's.": model.prior,
        "The fit gave every row the same weight, whatever its class.": is_unweighted
        and model.distribution.has_classes,
        "Software cannot know:": True,
    }
    unknown = {
        "the source and dates of the data, the setting, and who was eligible;": True,
        "how and when the outcome and the predictors were measured, and whether blind;": True,
        "why this sample size and these predictors were chosen. Choices made by looking at the "
        "outcomes are not in the validation;": True,
        "performance in the groups that matter for fairness, which by= (--by) "
        "adds;": not found.subgroups,
        "ethical approval, funding, registration, patient involvement and the model's intended "
        "use.": True,
    }
    blocks: list[Any] = [Text(" ".join(holding(sentences))), Items("", holding(unknown))]
    return Section("For the authors to add", blocks)
