import pytest
from matplotlib.figure import Figure

import oddsmith
from oddsmith import plots
from tests.samples import two_groups


def test_loss_history_draws_both_losses_on_the_given_axes():
    data, axes = two_groups(), Figure().subplots()
    model = oddsmith.fit(data, "y", solver="gd", learning_rate=3, validation=data[3:])
    assert plots.loss_history(model, axes) is axes
    drawn = [list(line.get_ydata()) for line in axes.lines[:2]]
    assert drawn == [model.loss_history, model.validation_history]
    with pytest.raises(oddsmith.OddsmithError, match="solver='gd'"):
        plots.loss_history(oddsmith.fit(data, "y"))
