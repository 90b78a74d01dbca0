"""A remedy that an error names is one that the call which raised it accepts."""

import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.samples import loans

TRAIN = loans()[["months", "housing", "bad"]][:500]
NEW = loans()[500:].replace({"housing": {"rent": "boat"}})
CALLS = {
    "predict": lambda model, **more: model.predict(NEW, **more),
    "evaluate": lambda model, **more: model.evaluate(NEW, **more),
    "explain": lambda model, **more: model.explain(NEW, **more),
    "interval": lambda model, **more: model.predict_interval(NEW, **more),
    "effects": lambda model, **more: model.marginal_effects(NEW, **more),
    "threshold": lambda model, **more: model.choose_threshold(NEW, sensitivity=0.8, **more),
    "report": lambda model, **more: model.report("r.html", TRAIN, test=NEW, resamples=2, **more),
    "plot": lambda model, **more: oddsmith.plots.calibration(model, NEW, **more),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_new_level(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = oddsmith.fit(TRAIN, "bad")
    with pytest.raises(oddsmith.OddsmithError, match="unseen='average'"):
        CALLS[call](model)
    CALLS[call](model, unseen="average")


def test_an_estimator_takes_what_read_returns():
    days = np.arange(1, 13)
    X = pd.DataFrame({"day": [f"{day:02}/01/2024" for day in days]})
    with pytest.raises(oddsmith.OddsmithError, match=r"oddsmith.read\(data, dates='dmy'\)"):
        oddsmith.LinearRegression().fit(X, 2 * days)
    fitted = oddsmith.LinearRegression().fit(oddsmith.read(X, dates="dmy"), 2 * days)
    assert fitted.coef_ == pytest.approx([2])
