"""Plots of a model. Each draws on the Matplotlib axes given, or on new ones, and returns them."""

import numpy as np
from matplotlib.axes import Axes

from oddsmith.errors import OddsmithError
from oddsmith.model.model import Model


def loss_history(model: Model, ax: Axes | None = None) -> Axes:
    """Gradient descent's loss at each step, and on the validation rows if there were any."""
    if not model.loss_history:
        raise OddsmithError("Only gradient descent keeps its losses. Fit with solver='gd'.")
    ax = _axes(ax)
    ax.plot(model.loss_history, label="training")
    if model.validation_history:
        ax.plot(model.validation_history, label="validation")
        kept = int(np.argmin(model.validation_history))
        ax.axvline(kept, color="grey", linestyle=":", label="weights kept")
        ax.legend()
    ax.set(xlabel="step", ylabel="loss")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
