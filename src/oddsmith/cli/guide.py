"""What the command line tells a newcomer: its commands by task, and messages in its own terms."""

import re
from collections.abc import Collection

# For each task, its commands with the arguments of an example. The tests run every example.
TASKS: dict[str, dict[str, str]] = {
    "Make a model": {
        "fit": "loans.csv --target default --out model.json",
        "equation": "'default ~ age' --coefficients Intercept=-1,age=0.02 --out published.json",
        "show": "model.json",
        "sample-size": "--parameters 9 --prevalence 0.3 --auc 0.75",
    },
    "Score new rows": {
        "predict": "model.json new.csv --out scores.csv",
        "export": "model.json --table applicants --dialect postgres --out score.sql",
        "serve": "model.json --port 8000",
    },
    "Judge a model": {
        "evaluate": "model.json new.csv",
        "validate": "model.json loans.csv --resamples 20",
        "report": "model.json loans.csv --test new.csv --out report.html",
        "drift": "model.json new.csv",
    },
    "Understand it, and write it up": {
        "describe": "loans.csv --by default",
        "table": "model.json loans.csv --out tables.md",
        "plot": "calibration model.json new.csv --out calibration.png",
        "effects": "model.json loans.csv",
        "contrast": "model.json --values age=50 --against age=30",
        "test": "model.json loans.csv",
        "compare": "model.json smaller.json loans.csv",
    },
    "Adjust a model": {
        "recalibrate": "model.json new.csv --out local.json",
        "shrink": "model.json loans.csv --resamples 20 --out shrunk.json",
        "update": "model.json new.csv --out updated.json",
        "pool": "imputed-1.json imputed-2.json --out pooled.json",
    },
    "Analyse a study": {
        "treatment-effect": "trial.csv --outcome died --treatment arm --adjust age",
        "accuracy": "trial.csv --outcome died --test nodes --cutoff 4",
    },
    "Work on a scorecard": {
        "selection": "card.json",
        "cutoffs": "card.json new.csv --step 20",
        "set-points": "card.json 'housing[rent]=-5' --out edited.json",
    },
    "Filter mail": {
        "filter": "spam.json < message.eml",
        "learn": "spam.json --spam < message.eml",
    },
    "Set up": {"compile": "--all-processors"},
}
EXAMPLES = {name: f"oddsmith {name} {rest}" for own in TASKS.values() for name, rest in own.items()}

# Calls that messages name, and what does the same here.
_CALLS = {
    "oddsmith.read(data, decimal=',') or '.' (--decimal)": "--decimal ',' or '.'",
    "oddsmith.fit(categorical=) (--categorical)": "--categorical",
    "oddsmith.treatment_effect": "oddsmith treatment-effect",
    "marginal_effects()": "oddsmith effects",
    "coefficients()": "oddsmith show",
    "selection()": "oddsmith selection",
    "term_tests": "oddsmith test",
    "oddsmith.fit": "oddsmith fit",
}
_KEYWORD = re.compile(
    r"(?<!\w)'[^']*'(?!\w)"  # What is quoted is the user's own, and stays as it is.
    r"|\b(?P<name>[a-z][a-z0-9_]*)"
    r"(?:=(?P<value>'[\w.-]+'|True|False|\d+(?:\.\d+)?|\[[^][]*\]|(?=[ .,;]|$)))?"
    r"(?: \((?P<flag>--[^()]*)\))?"
)


def with_flags_named(message: str, flags: Collection[str]) -> str:
    """The message with `--l2 cv` in place of `l2='cv'`, for each of the `flags`."""

    def respelt(found: re.Match[str]) -> str:
        name, value = found["name"] or "", found["value"]
        flag = f"--{name.replace('_', '-')}"
        if found["flag"] and (value is not None or found["flag"].startswith(flag)):
            return found["flag"]
        if value is None or flag not in flags or value.startswith("["):
            return found[0]
        if value == "False":
            return negated if (negated := f"--no-{flag[2:]}") in flags else found[0]
        return flag if value in ("", "True") else f"{flag} " + value.strip("'")

    for call, command in _CALLS.items():
        message = message.replace(f" {call}", f" {command}")
    return _KEYWORD.sub(respelt, message)
