"""No record affects the answer to another."""

import pytest

import oddsmith
from oddsmith.service.records import Scorer


def test_a_batch_of_an_equations_reference_labels_is_scored():
    model = oddsmith.from_equation("y ~ site", {"Intercept": 0, "site[north]": 1})
    answers = Scorer(model, None, "auto").all_of([{"site": "east"}, {"site": "west"}] * 10)
    assert [each["p_1"] for each in answers] == pytest.approx([0.5] * 20)
