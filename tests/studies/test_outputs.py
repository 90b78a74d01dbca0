"""The studies on the command line, with their tables and plots."""

import json

import pytest
from matplotlib import pyplot

import oddsmith
from tests.studies.tables import R, path_of, table

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
COHORT = (
    "treatment-effect",
    path_of("births"),
    "--outcome",
    "low",
    "--treatment",
    "smoke",
    "--adjust",
    "age + lwt",
)
MARKER = "accuracy", path_of("haemorrhage"), "--outcome", "outcome", "--test", "s100b"


def test_the_figures_as_json(command):
    found = json.loads(command(*COHORT, "--method", "weight", "--estimand", "att", "--json")[0])
    expected = R["treatment"]["births weight att"]["risks"]
    assert [each["estimate"] for each in found["risks"]] == pytest.approx(expected)
    found = json.loads(command(*MARKER, "--cutoff", "0.205", "--partial", "0.75,0.95", "--json")[0])
    expected = R["markers"]["haemorrhage"]
    assert found["two_by_two"] == expected["counts"]
    assert found["figures"][-1]["estimate"] == pytest.approx(expected["partial"])


@pytest.mark.parametrize("ending", ["docx", "xlsx", "tex", "md", "html"])
def test_every_study_is_written_in_every_format(command, tmp_path, ending):
    oddsmith.fit(path_of("contraception"), formula="use ~ age + urban").save("model.json")
    centres = "validate", "model.json", path_of("contraception"), "--by", "district"
    for number, study in enumerate(
        [(*COHORT, "--by", "race"), (*MARKER, "--against", "ndka"), centres]
    ):
        printed, _, status = command(*study, "--out", out := tmp_path / f"{number}.{ending}")
        assert (status, "assumes" in printed) == (0, True)
        assert out.read_bytes().startswith(b"PK") or "assumes" in out.read_text()


def test_a_bad_name_is_refused_before_any_work(command, tmp_path):
    for option, name in ("--out", "t.txt"), ("--forest", "f.jpg"), ("--out", path_of("births")):
        printed, _, status = command(*COHORT, option, name)
        assert (printed, str(status)[:6]) == ("", "Error:")
    assert not list(tmp_path.iterdir())


def test_the_plots_show_the_results_own_numbers():
    effect = oddsmith.treatment_effect(
        table("births"), "low", "smoke", "age + lwt", method="weight", by="race"
    )
    for figure in "ratio", "difference":
        marks = [
            line.get_xdata()[0]
            for line in oddsmith.plots.forest(effect, figure=figure).lines
            if line.get_marker() in "sD"
        ]
        assert marks == pytest.approx([*effect.by_group[figure], getattr(effect, figure).estimate])
    after = oddsmith.plots.balance(effect).lines[2].get_xdata()
    assert sorted(after) == pytest.approx(sorted(effect.balance().after.abs()))
    marker = oddsmith.diagnostic_accuracy(table("haemorrhage"), "outcome", "s100b")
    assert oddsmith.plots.roc(marker).lines[-1].get_xydata()[0] == pytest.approx([14 / 72, 26 / 41])
    pyplot.close("all")


def test_an_arm_s_name_stays_text():
    rows = table("births").assign(smoke=lambda rows: rows.smoke.map({0: "none", 1: "<b>\x1b[31m"}))
    effect = oddsmith.treatment_effect(rows, "low", "smoke")
    assert "\x1b" not in str(effect)
    assert "<b>" not in effect._repr_html_()
