"""The report's last sections: the model in full, and what its authors have still to say."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from oddsmith.analysis.ordinal import proportional_odds_test
from oddsmith.analysis.term_tests import term_tests
from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.report import numbers
from oddsmith.report.coefficients import columns_by_class
from oddsmith.report.effects import is_in_own_units
from oddsmith.report.equation import equation
from oddsmith.report.page.blocks import Block, BulletList, Code, Paragraph, Section
from oddsmith.report.page.opening import fit_cautions
from oddsmith.report.page.subject import Subject
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.result.result import Result
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.ranges import Ranges

# Rows times coefficients cubed. Beyond it, refitting for each test would take minutes.
_MOST_WORK = 10**9
_MOST_COEFFICIENTS = 600


def specification_section(subject: Subject) -> Section:
    """All that a reader needs to repeat the model. A scorecard has that in its card."""
    model = subject.model
    blocks: list[Block] = []
    if not model.scale:
        blocks += [*_coefficients(subject), *_tests(subject), *_equation(subject)]
    at_the_top = list(fit_cautions(subject))
    if notes := [subject.labelled_sentence(note) for note in model.notes if note not in at_the_top]:
        title = "Notes, with those of the first fit" if model.derivation and model.rows else "Notes"
        blocks.append(BulletList(title, notes))
    title = "About the fit" if model.scale or model.schema.has_text else "The model in full"
    return Section(title, blocks)


def authors_section(subject: Subject) -> Section | None:
    """What the TRIPOD+AI checklist asks. It is for models that predict from measurements."""
    model = subject.model
    if model.scale or model.schema.has_text or model.outcome.grouping == "matched":
        return None
    unknown = [
        "the source and dates of the data, the setting, and who was eligible;",
        "how and when the outcome and the predictors were measured, and whether blind;",
        "why this sample size and these predictors were chosen. Choices made by looking at the "
        "outcomes are not in the validation;",
    ]
    if not subject.performance.subgroups:
        unknown.append("performance in the groups that matter for fairness, which by= adds;")
    unknown.append(
        "ethical approval, funding, registration, patient involvement and the model's intended use."
    )
    covered = Paragraph(" ".join([*_what_is_covered(subject), "Software cannot know:"]))
    return Section("For the authors to add", [covered, BulletList("", unknown)])


def _what_is_covered(subject: Subject) -> Iterator[str]:
    model, performance, checks = subject.model, subject.performance, ""
    if performance.validation:
        checks = ", internal validation"
    elif performance.is_external:
        checks = ", validation on other rows"
    yield (
        "This page covers what software can of the TRIPOD+AI checklist: the numbers of rows and "
        "events, missing data, the handling of predictors, the method, the model's output, its "
        f"full specification{checks} and performance."
    )
    if model.prior:
        yield "The intercept was corrected from the sample's event rate to the population's."
    elif model.distribution.has_classes and not (model.roles.weights or model.derivation):
        yield "The fit gave every row the same weight, whatever its class."


def _coefficients(subject: Subject) -> Iterator[PrintedTable]:
    """There is no table of very many, nor of hashed words, which say nothing one by one."""
    model = subject.model
    if model.schema.has_text or model.estimates.size > _MOST_COEFFICIENTS:
        return
    rows = []
    for label, columns in columns_by_class(model).items():
        if label is not None:
            rows.append(Row(f"{subject.target} = {label}"))
        rows += _coefficient_rows(subject, columns)
    yield PrintedTable(
        ["", "Estimate", "Standard error", "p-value"],
        rows,
        name="Coefficients",
        title="Coefficients",
        scope="" if model.derivation else f"From {subject.own_rows}.",
        notes=list(_coefficient_notes(model)),
    )


def _coefficient_rows(subject: Subject, columns: dict[str, Floats]) -> Iterator[Row]:
    model, schema = subject.model, subject.model.schema

    def cells(place: int) -> list[str]:
        """An estimate has as many decimals as its error, which say how well it is known."""
        estimate, error = columns["estimate"][place], columns["std_error"][place]
        if np.isnan(estimate):
            return ["left out"]
        if np.isnan(error):
            return [numbers.fixed(estimate, numbers.decimals_for(estimate))]
        amounts = (numbers.fixed(each, numbers.decimals_for(error)) for each in (estimate, error))
        return [*amounts, numbers.p_value(columns["p_value"][place])]

    if schema.intercept:
        yield Row(schema.names[0], cells(0))
    for term, span in zip(schema.terms, schema.places, strict=True):
        places = range(span.start, span.stop)
        if term.is_shrunk and term.is_curved:  # Its line and its picture say more.
            continue
        if isinstance(term, Category | Ranges) and not model.distribution.by_class:
            yield Row(subject.labelled_term(term.label))
            values = [["reference"]] if term.reference else []
            values += map(cells, places)
            for name, own in zip(term.level_names, values, strict=True):
                yield Row(name, own, indented=True)
        else:
            yield from (Row(subject.labelled_term(schema.names[at]), cells(at)) for at in places)
    if schema.cuts:
        yield Row("Cuts")
        for at in model.outcome.band_cuts:  # A cut is not an effect, so it has no p-value.
            yield Row(schema.cuts[at], cells(at)[:2], indented=True)


def _coefficient_notes(model: Result) -> Iterator[str]:
    scale = model.outcome.scale
    if not is_in_own_units(model.outcome):
        yield f"They are on the {scale} scale, for one unit of each term."
    if model.schema.cuts:
        yield f"A cut is the {scale} of the lower level or less, where all the terms are 0."
    if any(term.is_curved for term in model.schema.terms):
        yield "The parts of a curve mean nothing one by one."
    if model.uncertainty:
        yield "P-values are Wald's."


def _tests(subject: Subject) -> Iterator[PrintedTable]:
    complete = subject.frame.complete
    model = complete.model
    is_affordable = model.rows * model.estimates.size**3 <= _MOST_WORK
    if model.smoothing or not (model.uncertainty and model.schema.terms and is_affordable):
        return

    def table(
        tests: pd.DataFrame, statistic: str, name: str, title: str, note: str
    ) -> PrintedTable:
        rows = [
            Row(
                subject.labelled_term(str(term)),
                [numbers.whole(df), numbers.unitless(value), numbers.p_value(p_value)],
            )
            for term, df, value, p_value in tests[["df", "statistic", "p_value"]].itertuples()
        ]
        header, scope = ["Term", "df", statistic, "p-value"], f"On {subject.own_rows}."
        return PrintedTable(header, rows, name=name, title=title, scope=scope, notes=[note])

    tests = term_tests(model, lambda: complete)
    usual = tests["test"].mode()[0]
    others = [
        f"{test} for {subject.labelled_term(str(term))}"
        for term, test in tests["test"].items()
        if test != usual
    ]
    note = f"Each term is tested beside the others. The test: {'; '.join([usual, *others])}."
    yield table(tests, "Statistic", "Tests", "Tests of the terms", note)
    if model.outcome.is_ordered and len(model.classes) > 2:
        note = "A small p-value says that the term's odds ratio differs between the cuts."
        title = "Tests of proportional odds"
        with suppress(OddsmithError):  # A survey, for one, has no likelihood to test with.
            tests = proportional_odds_test(complete)
            yield table(tests, "Likelihood ratio", "Proportional odds", title, note)


def _equation(subject: Subject) -> Iterator[Block]:
    """The formula and the equation call columns by their names, so a key gives their labels."""
    model, lines = subject.model, equation(subject.model)
    formula, is_in_full = model.settings.formula, len(lines) > 1
    if formula:
        yield Code("Formula", " ".join(formula.split()))
    if model.schema.has_text:
        yield Paragraph(
            "The weights of the words are too many to print. They are in the model file."
        )
    elif is_in_full:
        yield Code("Equation", "\n".join(lines))
    else:
        yield Paragraph(lines[0])
    labels = {name: model.label_of(name) for name in [*model.roles.columns, *subject.frame.inputs]}
    key = [Row(name, [label]) for name, label in labels.items() if label != name]
    if key and (formula or is_in_full):
        title = "The columns' names in the data"
        yield PrintedTable(
            ["Name", "Label"], key, name="Names", title=title, word_columns=["Label"]
        )
