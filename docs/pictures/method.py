"""Draws the pictures of docs/method.md with oddsmith: `python docs/pictures/method.py`."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import oddsmith
from oddsmith import plots


def students(rows=60):
    random = np.random.default_rng(4)
    hours = random.uniform(0, 10, rows)
    return pd.DataFrame(
        {"hours": hours, "passed": 1 * (random.random(rows) < oddsmith.sigmoid(1.2 * (hours - 5)))}
    )


def noisy():
    """Forty columns of which three matter, and too few rows to tell which."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.standard_normal((2120, 40))).add_prefix("x")
    data["y"] = random.random(len(data)) < oddsmith.sigmoid(data.x0 + data.x1 - data.x2)
    return data[:120], data[120:]


def sigmoid(left, right):
    z, p = np.linspace(-6, 6, 200), np.linspace(0.0025, 0.9975, 200)
    left.plot(z, oddsmith.sigmoid(z))
    left.set(title="sigmoid", xlabel="log odds", ylabel="probability")
    right.plot(p, oddsmith.logit(p))
    right.set(title="logit, its inverse", xlabel="probability", ylabel="log odds")


def line(left, right):
    data, grid = students(), {"hours": np.linspace(-1, 12, 200)}
    straight = oddsmith.fit(data, "passed", family="linear").predict(grid)
    curved = oddsmith.fit(data, "passed").predict_proba(grid)[1]
    for ax, title, fitted in (left, "linear", straight), (right, "logistic", curved):
        ax.axhspan(0, 1, color="0.95")
        ax.plot(data.hours, data.passed, "|", color="0.3")
        ax.plot(grid["hours"], fitted)
        ax.set(title=title, xlabel="hours of study", ylabel="passed", ylim=(-0.4, 1.5))


def likelihood(left, right):
    y = np.linspace(-0.7, 2.3, 200)
    left.bar([0, 1], [0.2, 0.8], width=0.15)
    left.set(title="binomial, mean 0.8", xlabel="outcome", ylabel="probability", xlim=y[[0, -1]])
    right.plot(y, np.exp(-((y - 0.8) ** 2) / 0.32) / np.sqrt(0.32 * np.pi))
    right.set(title="normal, same mean and variance", xlabel="outcome", ylabel="density")


def loss(left, right):
    p = np.linspace(0.005, 0.995, 200)
    for ax, outcome in (left, 1), (right, 0):
        ax.plot(p, [oddsmith.log_loss([outcome], [each]) for each in p], label="log loss")
        ax.plot(p, (outcome - p) ** 2, label="squared error")
        ax.set(title=f"the outcome was {outcome}", xlabel="predicted probability", ylabel="loss")
        ax.legend()


def descent(left, right):
    data = students()
    centred = data.assign(hours=(data.hours - data.hours.mean()) / data.hours.std())
    for ax, title, rows in (left, "raw hours", data), (right, "standardised hours", centred):
        model = oddsmith.fit(rows, "passed", solver="gd", learning_rate=0.3, max_iter=20_000)
        plots.loss_history(model, ax).set(title=title, xlim=(0, 300))
        best = oddsmith.fit(rows, "passed").evaluate(rows).log_loss
        ax.axhline(best, color="grey", linestyle="--", label="the optimum")
        ax.set_ylim(best - 0.03, 0.75)
        ax.legend()


def restraint(left, right):
    train, test = noisy()
    strengths = np.geomspace(1e-4, 10, 30)
    models = [oddsmith.fit(train, "y", l2=strength) for strength in strengths]
    for label, rows in ("training", train), ("validation", test):
        left.semilogx(strengths, [model.evaluate(rows).log_loss for model in models], label=label)
    left.set(title="L2 penalty", xlabel="l2", ylabel="loss")
    left.legend()
    stopped = oddsmith.fit(train, "y", solver="gd", validation=test, patience=200)
    plots.loss_history(stopped, right).set(title="early stopping")


def draw(folder):
    for picture in sigmoid, line, likelihood, loss, descent, restraint:
        figure = Figure((8, 2.8), layout="constrained")
        picture(*figure.subplots(1, 2))
        figure.savefig(folder / f"{picture.__name__}.png", dpi=100)


if __name__ == "__main__":
    draw(Path(__file__).parent)
