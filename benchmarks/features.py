"""Every feature at two sizes, to show any whose time grows faster than its work.

    python -m benchmarks.features [--command-line] [WORDS ...]

The larger table has ten times the rows, the columns or the levels. `WORDS` pick among the lines.
A Hessian's own cost grows with the square of the columns, so a fit may take a hundred times as long
for those. The command line is called within this process, so that starting Python does not count.
"""

import os
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

import oddsmith
from oddsmith.cli.main import main as command_line

SHAPES = {
    "rows": [(20_000, 8, 10), (200_000, 8, 10)],
    "columns": [(10_000, 15, 10), (10_000, 150, 10)],
    "levels": [(60_000, 4, 200), (60_000, 4, 2000)],
}


def table(rows, columns, levels):
    """Numbers, a category and an outcome; and beside them what only some fits use."""
    random = np.random.default_rng(0)
    numbers, level = random.normal(size=(rows, columns)), np.arange(rows) % levels
    score = numbers @ random.normal(size=columns) / columns**0.5 + np.sin(level) / 3
    score += random.logistic(size=rows)
    frame = pd.DataFrame(numbers).add_prefix("x").assign(kind=np.char.add("k", level.astype(str)))
    frame["y"] = score > 0
    frame.loc[: 2 * levels - 1, "y"] = np.arange(2 * levels) < levels  # No level is separated.
    others = {"grade": np.digitize(score, [-1, 0, 1]), "site": random.integers(0, rows // 50, rows)}
    return frame, pd.DataFrame(others), random.random((rows, columns)) < 0.5 / columns


def in_python(frame, others, gaps, folder):
    model, few = oddsmith.fit(frame, "y", l2=0), frame[:1000]
    sited, graded = frame.assign(site=others.site), frame.assign(y=others.grade)
    gapped = frame.copy()
    gapped.iloc[:, : gaps.shape[1]] = frame.iloc[:, : gaps.shape[1]].mask(gaps)
    model.save(folder / "model.json")

    def fit(rows, **options):
        return lambda: oddsmith.fit(rows, "y", **{"l2": 0} | options)

    return {
        "fit": fit(frame),
        "fit ridge": fit(frame, l2="cv"),
        "fit robust": fit(frame, covariance="HC3"),
        "fit clustered": fit(sited, cluster="site"),
        "fit ordinal": fit(graded, family="ordinal"),
        "fit ordinal clustered": fit(
            graded.assign(site=others.site), family="ordinal", cluster="site"
        ),
        "fit gaps": fit(gapped),
        "fit imputed": fit(gapped, missing="impute", imputations=2),
        "fit scorecard": lambda: oddsmith.fit(frame, "y", scorecard=True),
        "predict": lambda: model.predict(frame),
        "predict_proba": lambda: model.predict_proba(frame),
        "predict_interval": lambda: model.predict_interval(frame),
        "reasons": lambda: model.reasons(frame),
        "explain": lambda: model.explain(few),
        "evaluate": lambda: model.evaluate(frame),
        "drift": lambda: model.drift(frame),
        "marginal_effects": lambda: model.marginal_effects(frame),
        "odds_ratios": lambda: model.odds_ratios(frame),
        "term_tests": lambda: model.term_tests(frame),
        "variance_inflation": lambda: model.variance_inflation(frame),
        "influence": lambda: model.influence(frame),
        "recalibrate": lambda: model.recalibrate(frame),
        "update": lambda: model.update(few),
        "validate": lambda: model.validate(frame, resamples=3),
        "describe": lambda: oddsmith.describe(frame),
        "print": lambda: str(model),
        "save": lambda: model.save(folder / "model.json"),
        "load": lambda: oddsmith.load(folder / "model.json"),
        "to_sql": lambda: model.to_sql("rows"),
        "to_pmml": model.to_pmml,
        "to_onnx": model.to_onnx,
        "to_calculator": model.to_calculator,
    }


def on_the_command_line(frame, others, gaps, folder):
    data, model = folder / "rows.csv", folder / "model.json"
    frame.to_csv(data, index=False)

    def command(*words):
        def run():
            with Path(os.devnull).open("w") as out, redirect_stdout(out), redirect_stderr(out):
                try:
                    command_line(list(map(str, words)))
                except SystemExit as ending:
                    if ending.code:
                        raise

        return run

    (fit := command("fit", data, "--target", "y", "--l2", 0, "--out", model))()
    return {
        "fit": fit,
        "predict": command("predict", model, data, "--out", folder / "scores.csv"),
        "predict reasons": command(
            "predict", model, data, "--reasons", 3, "--out", folder / "r.csv"
        ),
        "report": command("report", model, data, "--resamples", 2, "--out", folder / "r.html"),
        "table": command("table", model, data, "--out", folder / "table.md"),
        "show": command("show", model),
        **{name: command(name, model, data) for name in ("evaluate", "drift", "effects", "test")},
    }


def seconds(work):
    times = []
    while len(times) < 2 and sum(times) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main(*words):
    warnings.simplefilter("ignore")
    jobs_of = on_the_command_line if "--command-line" in words else in_python
    wanted = [word for word in words if not word.startswith("--")]
    for what, shapes in SHAPES.items():
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            folders = zip(shapes, (one, other), strict=True)
            small, large = (jobs_of(*table(*shape), Path(folder)) for shape, folder in folders)
            for name in small:
                label = f"{name}, by {what}"
                if wanted and not any(word in label for word in wanted):
                    continue
                try:
                    before, after = seconds(small[name]), seconds(large[name])
                except oddsmith.OddsmithError as refusal:
                    print(f"{label:36} is refused: {refusal}", flush=True)
                else:
                    print(
                        f"{label:36} {before:8.4f} s {after:8.4f} s {after / before:6.1f}",
                        flush=True,
                    )


if __name__ == "__main__":
    main(*sys.argv[1:])
