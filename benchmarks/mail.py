"""A spam filter on real mail, beside its peers: `python -m benchmarks.mail FOLDER`.

The folder holds `ham` and `spam`, with a file for each message.
Of the messages 30% are held out, at random and by date.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import oddsmith

TEXTS = ["subject", "body", "sender_domain", "headers", "links"]
# The system keeps a parent's peak in its child's, but for this figure.
_PEAK = """
import sys, oddsmith
oddsmith.fit(sys.argv[1], "folder")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def frame_of(mail):
    return mail.source.to_pandas()


def joined(record):
    return " ".join(record[name] for name in TEXTS)


def as_words(record):
    return " ".join(re.findall(r"\w+", joined(record).lower()))


# Each contender takes the training rows, and gives a function from a record to its risk.


def ours(train):
    model = oddsmith.fit(train, "folder")
    return lambda record: model.predict_proba(record).to_numpy()[0, 1]


def scikit_learn(train):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(
        TfidfVectorizer(min_df=2, sublinear_tf=True),
        LogisticRegressionCV(Cs=[1, 100, 10_000], scoring="neg_log_loss"),
    )
    with threadpool_limits(1):  # It is quicker so.
        pipeline.fit(list(map(joined, train.to_dict("records"))), train.folder)
    return lambda record: pipeline.predict_proba([joined(record)])[0, 1]


def fast_text(train):
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        lines = (f"__label__{each['folder']} {as_words(each)}" for each in train.to_dict("records"))
        (path := Path(folder, "train.txt")).write_text("\n".join(lines))
        model = fasttext.train_supervised(str(path), epoch=25, lr=1.0, thread=2, verbose=0)

    def risk(record):
        # Its own `predict` fails under NumPy 2.
        risks = {
            label: each for each, label in model.f.predict(f"{as_words(record)}\n", 2, 0, "strict")
        }
        return min(risks["__label__spam"], 1.0)

    return risk


def vowpal_wabbit(train):
    from vowpalwabbit import Workspace

    model = Workspace("--loss_function logistic --link logistic -b 22 --quiet")
    for each in train.to_dict("records"):
        model.learn(f"{1 if each['folder'] == 'spam' else -1} | {as_words(each)}")
    return lambda record: model.predict(f"| {as_words(record)}")


def race(train, test):
    """They take turns, so that the machine's moods fall on all alike."""
    contenders = [ours, scikit_learn, fast_text, vowpal_wabbit]
    mail, train, test = train, frame_of(train), frame_of(test)
    records, is_spam = test[TEXTS].to_dict("records"), (test.folder == "spam").to_numpy()
    fits, scores, risks = ({each: [] for each in contenders} for _ in range(3))
    for each in contenders * 4:
        began = time.perf_counter()
        risk_of = each(mail if each is ours else train)
        fits[each].append(time.perf_counter() - began)
        began = time.perf_counter()
        risks[each] = np.array([risk_of(record) for record in records])
        scores[each].append((time.perf_counter() - began) / len(records))
    for each in contenders:
        print(
            f"  {each.__name__:14} fit {min(fits[each]):5.2f} s, a message "
            f"{1000 * min(scores[each]):.2f} ms, {np.sum((risks[each] >= 0.5) != is_spam):3} "
            f"errors, log loss {log_loss(is_spam, risks[each]):.4f}",
            flush=True,
        )


def updates(files, test):
    for share in 0.1, 0.3, 0.5:
        model = oddsmith.fit(files[: (first := int(share * len(files)))], "folder")
        before = model.evaluate(test).log_loss
        for batch in np.array_split(files[first:], 10):
            model = model.update(batch.tolist())
        print(
            f"  from {share:.0%} of them: log loss {before:.4f}, and "
            f"{model.evaluate(test).log_loss:.4f} after ten updates"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seed", type=int, default=0)
    arguments, began = parser.parse_args(), time.perf_counter()
    rows = frame_of(oddsmith.read(arguments.folder))
    print(f"Read {len(rows):,} messages in {time.perf_counter() - began:.1f} s")
    peak = subprocess.check_output([sys.executable, "-W", "ignore", "-c", _PEAK, arguments.folder])
    print(f"A process that reads and fits them all peaks at {int(peak) / 1000:.0f} MB")
    shuffled = rows.sample(frac=1, random_state=arguments.seed)
    by_date = shuffled.sort_values("date", na_position="first", kind="stable")
    cut = int(0.7 * len(rows))
    for title, ordered in ("At random", shuffled), ("By date", by_date):
        print(f"{title}, {cut:,} to train on and {len(rows) - cut:,} held out:")
        files = list(ordered.file)
        race(train := oddsmith.read(files[:cut]), test := oddsmith.read(files[cut:]))
        updates(files[:cut], test)
        model = oddsmith.fit(train, "folder", false_positive_rate=0.01)
        blocked = (model.predict(test) == "spam").groupby(frame_of(test).folder).mean()
        print(f"  a 1% budget blocks {blocked['ham']:.2%} of ham and {blocked['spam']:.1%} of spam")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
