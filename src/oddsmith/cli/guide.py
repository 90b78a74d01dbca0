"""What the command line tells a newcomer: its commands by task, each with an example."""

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
