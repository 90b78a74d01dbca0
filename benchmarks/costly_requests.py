"""The service's CPU time for the costliest requests that its limits let in, under a cap on memory.

Run it as `python -m benchmarks.costly_requests`, with the names of any models to keep to.
"""

import json
import sys
import tempfile
import warnings
from contextlib import closing
from http.client import HTTPConnection
from itertools import count, product

import numpy as np
import pandas as pd
import psutil

import oddsmith
from benchmarks.serving import ROWS, TARGET, serving

BODY, MEMORY = 1_000_000, 2_000_000_000
RANDOM = np.random.default_rng(0)


def table(rows=4000):
    x = RANDOM.normal(size=rows)
    words = np.array([f"w{at}x" for at in range(3000)])
    return pd.DataFrame(
        {
            "x": x,
            "g": RANDOM.choice(list("abcdefghij"), rows),
            "d": pd.date_range("2010-01-01", periods=rows),
            "p": [f"{each:.1f}%" for each in RANDOM.uniform(0, 99, rows)],
            "s": [f"s{each}" for each in RANDOM.integers(0, 300, rows)],
            "t": [" ".join(RANDOM.choice(words, 12)) for _ in range(rows)],
            "m": (x + RANDOM.normal(size=rows)).round(2),
            "y": 1 * (x + RANDOM.logistic(size=rows) > 0),
        }
    )


def models():
    """By name, how to fit each, and the options of its service."""
    rows, fit = table(), oddsmith.fit
    gappy = rows.assign(x=rows.x.mask(rows.index % 7 == 0), m=rows.m.mask(rows.index % 5 == 0))
    many = pd.DataFrame({"s": [f"shop {at // 3}" for at in range(300_000)]})
    many["y"] = RANDOM.integers(0, 2, len(many))
    wide = pd.DataFrame(RANDOM.normal(size=(400, 2000))).add_prefix("c")
    wide["y"] = 1 * (wide.c0 + RANDOM.logistic(size=400) > 0)
    reasons = "--reasons", "4"
    return {
        "plain": (lambda: fit(rows, formula="y ~ x"), ()),
        "curves": (lambda: fit(rows, formula="y ~ spline(x, 7) * g"), reasons),
        "dates": (lambda: fit(rows, formula="y ~ d"), reasons),
        "units": (lambda: fit(rows, formula="y ~ p"), reasons),
        "imputed": (lambda: fit(gappy, formula="y ~ x + m + g", missing="impute"), ()),
        "groups": (lambda: fit(rows, formula="y ~ x + (1 | s)"), ()),
        "classes": (lambda: fit(rows, formula="s ~ x", l2=1), ()),
        "ordinal": (lambda: fit(rows, formula="m ~ x", family="ordinal"), ()),
        "card": (lambda: fit(ROWS, TARGET, scorecard=True), ()),
        "small card": (lambda: fit(rows[["x", "y"]], "y", scorecard=True), ("--reasons", "100")),
        "levels": (lambda: fit(many, "y", categorical=["s"], l2=1), ("--unseen", "error")),
        "intervals": (lambda: fit(rows[rows.s < "s90"], formula="m ~ x + s"), ()),
        "wide": (lambda: fit(wide, "y", l2=10), reasons),
        "text": (lambda: fit(rows[["t", "y"]], "y", text=["t"]), reasons),
    }


def cells():
    """Ways to fill a cell, from a number that differs for each."""
    odd = [
        1e999,
        "x",
        "1,234",
        "5 kg",
        "31/02/2020",
        "01/02/03",
        "true",
        "\ud83d",
        "1 2",
        None,
        True,
    ]
    return {
        "numbers": lambda at: at,
        "gaps": lambda at: None,
        "numerals": lambda at: f"{at},5",
        "dates": lambda at: f"{at % 28 + 1}/{at % 12 + 1}/{1000 + at % 8999}",
        "labels": lambda at: f"shoP {at}",
        "every fault": lambda at: odd[at % 22] if at % 22 < 11 else f"{at}{odd[at % 11]}",
        "short piles of accents": lambda at: f"{at}" + "\u0301" * 110 + "\u0316" * 110,
    }


def bodies(names, most_records):
    for kind, cell in cells().items():
        parts, size, numbers = [], 2, count()
        while len(parts) < most_records:
            part = encoded({name: cell(next(numbers)) for name in names})
            if (size := size + len(part) + 1) > BODY:
                break
            parts.append(part)
        yield kind, b"[%s]" % b",".join(parts)
    yield "empty records", encoded([{}] * most_records)
    yield "too many records", encoded([1] * 499_000)
    yield "many keys", encoded({f"é{at}": 1 for at in range(80_000)})
    room, record = BODY - 20 * len(names) - 20, dict.fromkeys(names, 1)
    texts = {"digits": "1", "words": "ab c ", "ligatures": "\ufdfa", "accents": "\u0301\u0316"}
    for (kind, unit), share in product(texts.items(), (1, 0.24, 0.16, 0.04)):
        long = unit * int(share * room / len(unit.encode()))  # Some are just within a limit.
        yield f"one long cell of {kind}", encoded(record | {names[-1]: long})


def encoded(content):
    text = json.dumps(content, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def ask(port, route, body=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("GET" if body is None else "POST", route, body)
        response = connection.getresponse()
        return response.status, response.read()


def measure(path, options):
    with serving("oddsmith", "serve", path, *options) as port:
        (process,) = psutil.Process().children()
        process.rlimit(psutil.RLIMIT_DATA, (MEMORY, MEMORY))
        described = json.loads(ask(port, "/openapi.json")[1])
        names = list(described["components"]["schemas"]["Record"]["properties"])
        content = described["paths"]["/predict"]["post"]["requestBody"]["content"]
        most = content["application/json"]["schema"]["oneOf"][1]["maxItems"]
        found, peak = [], 0
        for kind, body in [*bodies(names, most), ("the calculator", None)]:
            before = sum(process.cpu_times()[:2])
            status, answer = ask(port, "/" if body is None else "/predict", body)
            assert status in (200, 404, 413), (kind, status)
            assert b"could not be read (" not in answer, (kind, answer[:300])
            found.append((sum(process.cpu_times()[:2]) - before, kind, len(answer)))
            peak = max(peak, process.memory_info().rss)
        return most, sorted(found, reverse=True), peak


def main(path, wanted):
    warnings.simplefilter("ignore", oddsmith.OddsmithWarning)
    for name, (fit, options) in models().items():
        if name in wanted or not wanted:
            fit().save(path)
            most, found, peak = measure(path, options)
            worst = "; ".join(f"{kind} {seconds:.2f} s" for seconds, kind, _ in found[:3])
            answer = max(size for *_, size in found)
            print(
                f"{name:10} {most:6,} records, answer {answer / 1e6:4.1f} MB, "
                f"memory {peak / 1e6:3.0f} MB: {worst}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"{folder}/model.json", sys.argv[1:])
