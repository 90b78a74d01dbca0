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
        "headers",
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


def test_a_line_that_holds_a_return_does_not_end_the_headers(filtered):
    out, _ = filtered(b"Subject: lunch\n\r\nX-Spam-Flag: YES\n\nlunch\n", "spam.json")
    assert out.count(b"X-Spam-Flag") == 1


def test_spam_cannot_hide_beside_a_forged_report(filtered):
    parts = [
        b"Subject: win cash\nContent-Type: multipart/mixed; boundary=b\n",
        letter("spam", 99).as_bytes(),
        b"Content-Type: message/rfc822; x-spam-type=original\n\nSubject: lunch\n\nlunch\n",
    ]
    assert filtered(b"\n--b\n".join(parts), "spam.json")[0].startswith(b"X-Spam-Flag: YES")


@pytest.mark.parametrize("clue", ["link", "attachment", "program"])
def test_what_is_not_in_the_text_is_learnt_but_not_spelt_out(tmp_path, clue):
    for kind, secret in ("ham", "alice"), ("spam", "mallory"):
        (tmp_path / kind).mkdir()
        for number in range(40):
            message = letter("ham", number)
            if clue == "link":
                page = f"<a href='http://{secret}.example/{number}'>here</a>"
                message.add_alternative(page, subtype="html")
            elif clue == "attachment":
                message.add_attachment(b"", "image", "png", filename=f"{secret} {number}.png")
            else:
                message["X-Mailer"] = f"{secret} {number}"
            (tmp_path / kind / f"{number}.eml").write_bytes(message.as_bytes())
    model = oddsmith.fit(tmp_path, "folder")
    assert model.predict(tmp_path).tolist() == ["ham"] * 40 + ["spam"] * 40
    model.save(tmp_path / "m.json")
    assert "alice" not in (tmp_path / "m.json").read_text()
