"""Whole jobs against the usual way of doing them: `python -m benchmarks.jobs JOB`."""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import oddsmith
from benchmarks import workloads
from benchmarks.lane import TOLERANCES, best_time
from benchmarks.race import environment
from benchmarks.startup import EXAMPLE, best_seconds

HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
_PIPELINE = """
import sys, joblib, numpy as np, pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

data, out, solver, tol, engine = sys.argv[1:6]
X = pd.read_csv(data, engine=engine)
y = X.pop("default")
columns = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(drop="first", sparse_output=False),
)
fit = LogisticRegression(C=np.inf, solver=solver, tol=float(tol), max_iter=1000)
joblib.dump(pipeline := make_pipeline(columns, fit).fit(X, y), out)
if sys.argv[6:]:
    print(np.log(pipeline.predict_proba(X)[np.arange(len(y)), y]).sum())
"""


def report(job, ours, theirs, peer):
    print(f"{job}: oddsmith {ours:.4g} s, {peer} {theirs:.4g} s: {theirs / ours:.2f} times as fast")


def loans(rows):
    """Twelve amounts to the cent, and four categories."""
    problem, random = workloads.make("tall_raw", scale=rows / 1e6), np.random.default_rng(0)
    frame = pd.DataFrame(problem.X[:, 24:36].round(2)).add_prefix("amount")
    for name, count in ("grade", 7), ("purpose", 12), ("housing", 3), ("region", 10):
        levels = np.array([f"{name}_{level}" for level in range(count)])
        leaning = random.random(rows) ** (1 - problem.y / 4)
        frame[name] = levels[(count * leaning).astype(int)]
    return frame.assign(default=problem.y.astype(int))


def csv(_):
    """From a CSV of a million rows to a saved model, as whole processes."""
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "loans.csv"), Path(folder, "model")
        loans(1_000_000).to_csv(data, index=False)
        ours = [sys.executable, "-m", "oddsmith", "fit", data, "--target", "default", "--out", out]

        def printed(*command):
            return json.loads(
                subprocess.check_output(command, env=environment(), stderr=subprocess.PIPE)
            )

        best, peers = printed(*ours, "--json")["log_likelihood"], {}
        for solver in "lbfgs", "newton-cholesky":
            pipeline = [sys.executable, "-c", _PIPELINE, data, out, solver]
            tolerances = map(str, TOLERANCES[2:])
            tol = next(
                t for t in tolerances if printed(*pipeline, t, "c", "check") / best < 1 + 1e-8
            )
            for engine in "c", "pyarrow":
                peers[f"pandas ({engine} engine) with {solver}"] = [*pipeline, tol, engine]
        seconds, *theirs = best_seconds(ours, *peers.values(), runs=3)
        for peer, each in zip(peers, theirs, strict=True):
            report(f"a CSV of {data.stat().st_size / 1e6:.0f} MB", seconds, each, peer)


def messages(arguments):
    """A spam filter from a file of label, tab, message. Every fifth row is held out."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.metrics import log_loss, roc_auc_score
    from sklearn.pipeline import make_pipeline, make_union

    data = pd.read_csv(arguments.data, sep="\t", names=["label", "message"], quoting=3)
    train, test = data[data.index % 5 != 4], data[4::5]
    options = {"min_df": 2, "sublinear_tf": True}
    pipeline = make_pipeline(
        make_union(
            TfidfVectorizer(token_pattern=r"[^\W_]+", **options),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **options),
        ),
        LogisticRegressionCV(scoring="neg_log_loss"),
    )
    from threadpoolctl import threadpool_limits

    theirs = []
    for threads in 1, None:
        with threadpool_limits(threads):
            theirs.append(best_time(lambda _: pipeline.fit(train.message, train.label), None))
    ours = best_time(lambda _: oddsmith.fit(train, "label"), None)
    report("a spam filter", ours, min(theirs), "scikit-learn")
    risks = {
        "oddsmith": oddsmith.fit(train, "label").predict_proba(test).to_numpy()[:, 1],
        "scikit-learn": pipeline.predict_proba(test.message)[:, 1],
    }
    for name, p in risks.items():
        print(
            f"{name}: AUC {roc_auc_score(test.label, p):.4f}, log loss "
            f"{log_loss(test.label, p):.4f}"
        )


def validation(arguments):
    """200 bootstrap resamples of a model of the UCI heart data, against `validate` in R's rms."""
    names = HEART.split(",")
    files = sorted(Path(arguments.data).glob("processed.*.data"))
    heart = pd.concat(pd.read_csv(file, names=names, na_values="?") for file in files)
    heart = heart.replace({"chol": 0, "trestbps": 0}, np.nan).drop(columns=["slope", "ca", "thal"])
    # rms cannot fill values within a resample, so both are given them filled.
    heart = heart.fillna(heart.median()).assign(num=lambda rows: 1 * (rows.num > 0))
    terms = "sex + factor(cp) + trestbps + chol + fbs + factor(restecg) + thalach + exang + oldpeak"
    model = oddsmith.fit(heart, formula=f"num ~ spline(age, 4) + {terms}")
    script = (
        'suppressMessages(library(rms)); heart <- read.csv(file("stdin"));'
        "heart <- transform(heart, cp = factor(cp), restecg = factor(restecg));"
        "fit <- lrm(num ~ rcs(age, 4) + sex + cp + trestbps + chol + fbs + restecg + thalach + "
        "exang + oldpeak, heart, x = TRUE, y = TRUE);"
        "seconds <- replicate(3, system.time(found <<- validate(fit, B = 200))[3]);"
        'cat(min(seconds), 0.5 + found["Dxy", 5] / 2, found["Slope", 5])'
    )
    rows = heart.to_csv(index=False)
    theirs = subprocess.check_output(
        ["Rscript", "-e", script], input=rows, text=True, env=environment()
    )
    seconds, auc, slope = map(float, theirs.split()[-3:])
    report("200 resamples", best_time(lambda _: model.validate(heart), None), seconds, "rms")
    found = model.validate(heart)
    print(f"AUC {found.auc:.4f} and {auc:.4f}; slope {found.calibration_slope:.3f} and {slope:.3f}")


def record(_):
    """The risk of one record that is given as a dict."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    data = pd.read_csv(EXAMPLE, keep_default_na=False)
    X = data.drop(columns="creditability")
    numbers = (StandardScaler(), make_column_selector(dtype_include="number"))
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(X, data.creditability)
    one = X.to_dict("records")[0]
    theirs = best_time(lambda _: pipeline.predict_proba(pd.DataFrame([one])), None)
    for name, scored in ("a plain model", False), ("a scorecard", True):
        model = oddsmith.fit(data, "creditability", scorecard=scored)
        report(
            name,
            best_time(lambda _, model=model: model.predict_proba(one), None),
            theirs,
            "scikit-learn",
        )


JOBS = {job.__name__: job for job in (csv, messages, validation, record)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("data", nargs="?", help="the file or folder of public data")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    JOBS[given.job](given)
