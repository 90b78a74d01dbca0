"""Photographs the top of a report for the README: `python -m docs.pictures.report`."""

import tempfile
from pathlib import Path

import oddsmith
from tests.browsers import launch

HERE = Path(__file__).resolve().parent
DATA = HERE.parent.parent / "examples" / "credit.csv"
FORMULA = (
    "creditability ~ spline(age_in_years, 4) + duration_in_month + housing"
    " + status_of_existing_checking_account"
)
LABELS = {
    "age_in_years": "Age (years)",
    "duration_in_month": "Duration (months)",
    "housing": "Housing",
    "status_of_existing_checking_account": "Checking account",
}

with tempfile.TemporaryDirectory() as folder:
    model = oddsmith.fit(DATA, formula=FORMULA, labels=LABELS)
    model.report(report := Path(folder, "report.html"), DATA)
    driver = launch("chromium").open(report, (1100, 865)).driver
    driver.save_screenshot(HERE / "report.png")
    driver.quit()
