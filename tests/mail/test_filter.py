import io
import sys

import pytest

import oddsmith
from oddsmith.cli.main import main
from oddsmith.result.result import result_of
from tests.mail.letters import letter, write_folders
from tests.samples import two_groups

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    top = tmp_path_factory.mktemp("mail")
    oddsmith.fit(write_folders(top / "mail"), "folder").save(top / "spam.json")
    oddsmith.fit(two_groups(), "y").save(top / "other.json")
    return top


@pytest.fixture
def filtered(saved, monkeypatch, capsysbinary):
    def run(message, *arguments):
        monkeypatch.chdir(saved)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(message)))
        with pytest.raises(SystemExit) as ending:
            main(["filter", *arguments])
        return capsysbinary.readouterr().out, ending.value.code

    return run


def test_mail_is_fitted_on_what_its_sender_wrote_and_forward_in_time(saved):
    model = oddsmith.load(saved / "spam.json")
    assert [term.label for term in result_of(model).schema.terms] == [
        "subject",
        "body",
        "sender_domain",
    ]
    assert "forward in 'date'" in " ".join(str(model).split())
    assert "spam3" not in (saved / "spam.json").read_text()
    assert result_of(oddsmith.fit(saved / "mail", "folder", time=False)).roles.time is None


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(("kind", "flag"), [("spam", b"YES"), ("ham", b"NO")])
def test_only_the_two_headers_change(filtered, saved, tmp_path, kind, flag, ending):
    envelope = b"From a@b.example Mon Jan  1 10:00:00 2024" + ending
    message = (letter(kind, 99).as_bytes() + b"X-Spam-Flag: NO \xff").replace(b"\n", ending)
    forged = b"x-spam-flag : NO%s\tfolded%sX-Spam-Probability: 0%s" % ((ending,) * 3)
    (tmp_path / "one.eml").write_bytes(message)
    risk = oddsmith.load(saved / "spam.json").predict_proba(tmp_path / "one.eml")["spam"][0]
    ours = b"X-Spam-Flag: %s%sX-Spam-Probability: %.6f%s" % (flag, ending, risk, ending)
    assert filtered(envelope + forged + message, "spam.json") == (envelope + ours + message, 0)


@pytest.mark.parametrize("message", [b"", b"\0\xff", b"no headers at all\n"])
def test_anything_is_scored(filtered, message):
    out, status = filtered(message, "spam.json")
    assert (status, out.split(b"\n", 2)[2]) == (0, message)


@pytest.mark.parametrize(
    "arguments",
    [(), ("none.json",), ("other.json",), ("spam.json", "--bad"), ("mail/ham/000.eml",)],
)
def test_on_any_failure_the_message_comes_out_whole(filtered, arguments):
    message = letter("spam").as_bytes() + b"\xff"
    assert filtered(message, *arguments) == (message, 75)
