"""Checks on public data that the project does not carry. Every fifth row is held out."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import oddsmith

DATA = Path(__file__).parent.parent.parent / "shared" / "data"


def split(name, folder, header):
    """The file's own lines, so that it is read as it was published."""
    lines = (DATA / name).read_bytes().splitlines(keepends=True)
    top, rows = lines[:header], lines[header:]
    train, test = folder / "train", folder / "test"
    train.write_bytes(b"".join(top + [row for place, row in enumerate(rows) if place % 5 != 4]))
    test.write_bytes(b"".join(top + rows[4::5]))
    return train, test


def test_bank(tmp_path):
    assert oddsmith.fit(DATA / "bank.csv", "y").rows == 4521
    train, test = split("bank.csv", tmp_path, header=1)
    assert oddsmith.fit(train, "y").evaluate(test).auc >= 0.89


def test_messages(tmp_path):
    columns = "label,message"
    assert oddsmith.read(DATA / "SMSSpamCollection", columns=columns).rows == 5574
    train, test = split("SMSSpamCollection", tmp_path, header=0)
    with pytest.warns(oddsmith.OddsmithWarning, match="Free text"):
        model = oddsmith.fit(train, "label", columns=columns)
    metrics = model.evaluate(oddsmith.read(test, columns=columns))
    assert metrics.auc >= 0.994
    assert metrics.log_loss <= 0.055


HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
@pytest.mark.parametrize(
    ("hospital", "rows"),
    [("cleveland", 303), ("hungarian", 294), ("switzerland", 123), ("va", 200)],
)
def test_heart(hospital, rows):
    data = oddsmith.read(DATA / f"processed.{hospital}.data", columns=HEART)
    formula = "I(num > 0) ~ . - age + spline(age) + C(cp)"
    model = oddsmith.fit(data, formula=formula, missing="fill")
    assert model.rows == rows
    if hospital != "va":
        assert model.evaluate(data).auc > 0.8
        return
    # With hardly a complete row it is a ridge, which flatters its own rows less.
    table = pd.read_csv(DATA / "processed.va.data", names=HEART.split(","), na_values="?")
    X, y = pd.get_dummies(table.drop(columns="num"), columns=["cp"]), table.num > 0
    peer = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression())
    assert model.method == "penalized"
    assert model.evaluate(data).auc > cross_val_score(peer, X, y, scoring="roc_auc").mean()
