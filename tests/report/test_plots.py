import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import oddsmith
from oddsmith import plots
from tests.samples import loans, two_groups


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


def test_the_histogram_under_the_calibration_curve_carries_the_weights():
    data = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [80, 20, 20, 30]})
    model = oddsmith.fit(data, formula="y ~ x", weights="n")
    axes = plots.calibration(model, data, Figure().subplots())
    for bars, expected in zip(axes.patches, ([20 / 30, 1], [1, 20 / 80]), strict=True):
        ends, edges, base = bars.get_data()
        heights = abs(ends - base) / abs(ends - base).max()
        assert ends.max() < 0
        assert heights[np.digitize([0.2, 0.6], edges) - 1] == pytest.approx(expected)
        assert np.count_nonzero(heights) == 2


def test_perfect_predictions_get_no_calibration_curve():
    data = pd.DataFrame({"x": np.r_[-60:-10, 10:60], "y": np.repeat([0, 1], 50)})
    model = oddsmith.from_equation("y ~ x", {"Intercept": 0, "x": 1})
    tenths, diagonal = plots.calibration(model, data, Figure().subplots()).lines
    np.testing.assert_allclose(tenths.get_xdata(), tenths.get_ydata(), atol=1e-4)
    assert diagonal.get_xydata().tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("plot", [plots.roc, plots.calibration])
def test_a_legend_of_ten_classes_is_on_the_figure_and_covers_nothing(plot, layout):
    data = loans().assign(kind=lambda rows: "the class numbered " + (rows.age % 10).astype(str))
    figure = Figure(layout=layout)
    axes = plot(oddsmith.fit(data, formula="kind ~ months"), data, figure.subplots())
    figure.draw_without_rendering()
    box = axes.get_legend().get_window_extent()
    assert len(axes.get_legend().get_texts()) == 10
    assert 0 <= box.y0 < box.y1 <= axes.xaxis.label.get_window_extent().y0
    assert 0 <= box.x0 < box.x1 <= figure.bbox.width
