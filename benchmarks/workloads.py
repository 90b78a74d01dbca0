"""Seeded problems, each typical of one shape of data, and the objective that judges a fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special


@dataclass(frozen=True)
class Problem:
    X: Any
    y: np.ndarray
    l2: float = 0.0
    l1_path: np.ndarray | None = None
    l1: float = 0.0

    @property
    def description(self):
        kind = (
            "table"
            if hasattr(self.X, "columns")
            else "sparse"
            if sparse.issparse(self.X)
            else "dense"
        )
        penalty = "L1" if self.l1 else "L2" if self.l2 else "plain"
        return "{} {:,} by {:,}, {:.0f} classes, {}".format(
            kind, *self.X.shape, self.y.max() + 1, penalty
        )

    def numeric(self):
        """X with an indicator for every level of each category."""
        if not hasattr(self.X, "columns"):
            return self.X
        blocks = [
            sparse.identity(len(column.cat.categories), format="csr")[column.cat.codes.to_numpy()]
            if column.dtype == "category"
            else sparse.csr_matrix(column.to_numpy()[:, None])
            for _, column in self.X.items()
        ]
        return sparse.hstack(blocks, format="csr")

    def arranged(self, sort, order):
        """With the rows sorted by the target, and a dense X in the given memory order."""
        rows = np.argsort(self.y, kind="stable")
        X = self.X
        if sort:
            X = X.iloc[rows].reset_index(drop=True) if hasattr(X, "columns") else X[rows]
        if isinstance(X, np.ndarray):
            X = np.asarray(X, order=order or ("F" if self.X.flags.f_contiguous else "C"))
        return replace(self, X=X, y=self.y[rows] if sort else self.y)

    def objective(self, intercepts, coefficients):
        """`mean(loss) + l2 * sum(w**2) + l1 * sum(abs(w))`, with one value for each strength."""
        slopes = np.atleast_2d(np.asarray(coefficients, dtype=np.float64))
        scores = self.numeric() @ slopes.T + np.ravel(intercepts)
        if self.y.max() > 1:
            losses = special.logsumexp(scores, axis=1) - scores[np.arange(len(scores)), self.y]
            return np.array([losses.mean() + self.l2 * np.sum(slopes**2)])
        losses = np.logaddexp(0, scores * (1 - 2 * self.y)[:, None]).mean(axis=0)
        l1 = self.l1 if self.l1_path is None else self.l1_path
        return losses + self.l2 * (slopes**2).sum(axis=1) + l1 * np.abs(slopes).sum(axis=1)


def _chain(random, rows, width, correlation):
    """An autoregression across the columns, which all have unit variance."""
    columns = random.standard_normal((width, rows))
    for before, column in zip(columns, columns[1:], strict=False):  # noqa: RUF007
        column[:] = correlation * before + np.sqrt(1 - correlation**2) * column
    return columns.T.copy()


def _outcomes(random, score, mean, deviation):
    """Events whose log odds are the score, rescaled to this mean and standard deviation."""
    risk = special.expit((score - score.mean()) / score.std() * deviation + mean)
    return 1.0 * (random.random(risk.size) < risk)


def _classes(random, scores):
    running = special.softmax(scores, axis=1).cumsum(axis=1)
    return np.sum(running[:, :-1] < random.random((len(scores), 1)), axis=1)


def _zipf(random, choices, draws, start):
    frequency = 1 / (start + np.arange(choices))
    return random.choice(choices, draws, p=frequency / frequency.sum())


def tall_scaled(random, rows):
    """50 standardised columns that barely correlate, which suits first-order methods."""
    X = _chain(random, rows, 50, 0.3)
    return Problem(X, _outcomes(random, X @ random.standard_normal(50), -1.0, 1.5))


def tall_raw(random, rows):
    """50 columns in raw units, among them ten skewed amounts and ten flags; events are rare."""
    X = _chain(random, rows, 50, 0.8)
    amounts, flags, measured = X[:, 30:40], X[:, 40:], X[:, :40]
    np.exp(amounts, out=amounts)
    flags[:] = flags > np.linspace(0, 3, 10)
    y = _outcomes(random, X @ random.standard_normal(50), -3.0, 1.5)
    measured += random.uniform(0, 5, 40)
    measured *= 10 ** random.uniform(-1, 4, 40)
    return Problem(X, y)


def wide(random, rows):
    """Embeddings of 768 dimensions whose variance falls off, under a light ridge."""
    axes, _ = np.linalg.qr(random.standard_normal((768, 768)))
    X = (random.standard_normal((rows, 768)) * 4 / (1 + np.arange(768)) ** 0.6) @ axes
    return Problem(X, _outcomes(random, X @ random.standard_normal(768), 0.0, 3.0), 0.5 / rows)


def categorical(random, rows, width=10, sizes=(3, 5, 8, 12, 25, 50, 100, 200, 500, 1000)):
    """Ten numbers and ten categories with 3 to 1,000 unevenly used levels."""
    import pandas as pd  # The GPU benchmark runs without it.

    numbers = _chain(random, rows, width, 0.5)
    columns = {f"x{place}": numbers[:, place] for place in range(width)}
    score = numbers @ random.standard_normal(width)
    for place, size in enumerate(sizes):
        codes = _zipf(random, size, rows, 1)
        score += random.standard_normal(size)[codes]
        levels = [f"v{level:04}" for level in range(size)]
        columns[f"c{place}"] = pd.Categorical.from_codes(codes, levels)
    return Problem(pd.DataFrame(columns), _outcomes(random, score, -2.0, 1.5), 0.5 / rows)


def text(random, rows, size=100_000, length=100):
    """Documents of 100 words from a vocabulary of 100,000, as tf-idf rows of length one."""
    shuffled = random.permutation(size)
    words = shuffled[_zipf(random, size, rows * length, 3.0)].astype(np.int32)
    bounds = length * np.arange(rows + 1, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(len(words)), words, bounds), shape=(rows, size))
    X.sum_duplicates()
    documents = np.bincount(X.indices, minlength=size)
    X.data *= 1 + np.log((1 + rows) / (1 + documents[X.indices]))
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    effects = random.standard_normal(size) * (random.random(size) < 0.05)
    return Problem(X, _outcomes(random, X @ effects, -1.0, 4.0), 0.05 / rows)


def lasso_path(random, rows):
    """5,000 standardised columns, of which 50 matter, at 100 strengths of L1."""
    X = _chain(random, rows, 5000, 0.6)
    X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    relevant = X[:, random.choice(5000, 50, replace=False)]
    y = _outcomes(random, relevant @ random.standard_normal(50), 0.0, 2.5)
    strongest = np.abs((y - y.mean()) @ X).max() / rows
    return Problem(X, y, l1_path=strongest * np.geomspace(1, 0.03, 100))


def multinomial(random, rows):
    """Ten classes from 100 strongly correlated columns."""
    X = _chain(random, rows, 100, 0.8)
    return Problem(X, _classes(random, X @ random.standard_normal((100, 10)) / 4), 0.5 / rows)


def small(random, rows):
    """A clinical study of twelve columns, such as a bootstrap fits thousands of times."""
    X = _chain(random, rows, 12, 0.5)
    y = _outcomes(random, X @ random.standard_normal(12), -1.0, 1.2)
    return Problem((X + 3) * 10 ** random.uniform(-1, 2, 12), y)


ROWS = {
    tall_scaled: 1_000_000,
    tall_raw: 1_000_000,
    wide: 50_000,
    categorical: 1_000_000,
    text: 200_000,
    multinomial: 100_000,
    lasso_path: 5_000,
    small: 1_000,
}
NAMES = [recipe.__name__ for recipe in ROWS]


def make(name, seed=0, scale=1):
    recipe = list(ROWS)[NAMES.index(name)]
    return recipe(np.random.default_rng(seed), int(ROWS[recipe] * scale))


def drawn(seed):
    """Of any storage, shape, penalty and number of classes, with up to ten million entries."""
    random = np.random.default_rng(seed)

    def size(least, most):
        return round(least * (most / least) ** random.random())

    kind = random.choice(["plain", "plain", "dense", "dense", "sparse", "sparse", "table"])
    if kind == "table":
        rows = size(1000, 500_000)
        levels = [size(2, rows // 100) % 1000 + 2 for _ in range(size(1, 8))]
        return categorical(random, rows, size(2, 20), levels)
    is_lasso = kind != "plain" and random.random() < 0.5
    classes = size(3, 16) if not is_lasso and random.random() < 0.3 else 2
    if kind == "sparse":
        X = text(random, size(1000, 200_000 // classes), size(1000, 200_000), size(10, 100)).X
    else:
        width = size(3, 600 // classes) if kind == "plain" else size(10, 5000)
        fewest = 300 + 50 * width * classes * (kind == "plain")
        rows = size(fewest, fewest + 2e7 // (width * classes))
        X = _chain(random, rows, width, random.uniform(0, 0.9))
        X = np.asarray(X, order=random.choice(["C", "F"]))
    rows, width = X.shape
    scores = X @ (random.standard_normal((width, classes)) * random.random((width, 1)) ** 4)
    deviation = random.uniform(0.7, 2.5)
    if classes == 2:
        y = _outcomes(random, scores[:, 0], random.uniform(-2, 0), deviation)
    else:
        y = _classes(random, (scores - scores.mean(axis=0)) * deviation / scores.std())
    if is_lasso:
        return Problem(X, y, l1=np.abs((y - y.mean()) @ X).max() / rows / size(5, 200))
    if kind == "plain" and random.random() < 0.5:  # In raw units.
        X = (X + random.uniform(0, 5, width)) * 10 ** random.uniform(-1, 3, width)
    return Problem(X, y, 0.0 if kind == "plain" else size(1, 100) / (10 * rows))
