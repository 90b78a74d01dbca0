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


def test_each_plot_draws_the_models_own_numbers():
    data = two_groups()
    model = oddsmith.fit(data, "y")

    def drawn(plot, *arguments):
        axes = Figure().subplots()
        assert plot(model, data, *arguments, ax=axes) is axes
        return axes

    assert drawn(plots.forest).lines[-1].get_xdata() == pytest.approx([6])
    assert drawn(plots.effect_curve, "x").lines[0].get_ydata()[[0, -1]] == pytest.approx([0.2, 0.6])
    assert drawn(plots.roc).lines[-1].get_xydata()[1] == pytest.approx([4 / 12, 6 / 8])
    assert drawn(plots.calibration).lines[0].get_ydata()[[0, -1]] == pytest.approx([0.2, 0.6])
    assert drawn(plots.decision_curve).lines[0].get_ydata()[0] == pytest.approx(0.4)
    assert drawn(plots.roc).get_title() == "on the training rows"
    with pytest.raises(oddsmith.OddsmithError, match="does not apply"):
        plots.residuals(model, data)
