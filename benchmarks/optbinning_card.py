"""optbinning's default scorecard, in a process of its own. It reads and prints one JSON object."""

import io
import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

warnings.simplefilter("ignore")
request = json.load(sys.stdin)
table, folds = (
    pd.read_json(io.StringIO(request["rows"]), convert_dates=False),
    np.array(request["folds"]),
)
y = table.pop("y").astype(int)
labels = [name for name in table if table[name].dtype.kind not in "iuf"]
table, ginis, times = table.astype(dict.fromkeys(labels, object)), [], []
for held_out in (folds == fold for fold in np.unique(folds)):
    began = time.perf_counter()
    binning = BinningProcess(list(table), categorical_variables=labels)
    card = Scorecard(binning, LogisticRegression()).fit(table[~held_out], y[~held_out])
    times.append(time.perf_counter() - began)
    ginis.append(2 * roc_auc_score(y[held_out], card.predict_proba(table[held_out])[:, 1]) - 1)
print("\n" + json.dumps({"seconds": min(times), "gini": np.mean(ginis)}))
