"""Photographs the top of a report for the README: `python docs/pictures/report.py`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import oddsmith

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

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    model = oddsmith.fit(DATA, formula=FORMULA, labels=LABELS)
    model.report(report := Path(folder, "report.html"), DATA)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 865})
    page.goto(report.as_uri())
    page.screenshot(path=HERE / "report.png")
