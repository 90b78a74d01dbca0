"""optbinning's default scorecard, in a process of its own. It reads and prints one JSON object."""

import io
import json
import sys

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.lane import best_time

train, test = (pd.read_json(io.StringIO(rows)) for rows in json.load(sys.stdin).values())
y = train.pop("y").astype(int)
labels = [name for name in train if train[name].dtype.kind not in "iuf"]
train, test = (each.astype(dict.fromkeys(labels, object)) for each in (train, test))


def build(_):
    binning = BinningProcess(list(train), categorical_variables=labels)
    return Scorecard(binning, LogisticRegression()).fit(train, y)


auc = roc_auc_score(test.pop("y"), build(None).predict_proba(test)[:, 1])
print(json.dumps({"seconds": best_time(build, None), "auc": auc}))
