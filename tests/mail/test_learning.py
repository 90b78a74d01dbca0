"""Folders as two classes, and learning from corrections."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.filtering.learning import learn
from oddsmith.terms.kinds import text
from tests.mail.letters import letter, write_folders
from tests.service.serving import COMMAND

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


@pytest.fixture
def path(spam_filter, tmp_path):
    spam_filter.save(tmp_path / "spam.json")
    return tmp_path / "spam.json"


@pytest.fixture
def mailbox(tmp_path):
    top = write_folders(tmp_path / "mail")
    (top / "spam").rename(top / "Junk E-mail")
    (top / "ham").rename(top / "Inbox")
    (top / "Work").mkdir()
    for each in sorted((top / "Inbox").iterdir())[::2]:
        each.rename(top / "Work" / each.name)
    return top


def predicted(path, message):
    path.with_name("one.eml").write_bytes(message)
    return oddsmith.load(path).predict(path.with_name("one.eml"))[0]


def test_all_folders_but_the_junk_are_ham(mailbox, spam_filter):
    model = oddsmith.fit(mailbox, "folder")
    assert (list(model.classes), model.event, model.threshold) == (["ham", "spam"], "spam", 0.75)
    np.testing.assert_allclose(
        model.predict_proba(mailbox), spam_filter.predict_proba(mailbox), atol=0.01
    )
    assert model.evaluate(mailbox).auc == 1
    assert model.update(mailbox / "Work").rows == 100
    assert oddsmith.fit(mailbox, "folder", threshold=0.5).threshold == 0.5
    assert len(oddsmith.fit(mailbox, "folder", family="multinomial").classes) == 3
    assert oddsmith.fit(mailbox, "folder", false_positive_rate=0.2).validate(mailbox)


@pytest.mark.parametrize("name", ["Spam.FalsePositives", "Junk-Ham", "not spam"])
def test_a_folder_of_wrongly_blocked_mail_is_ham(mailbox, name):
    (mailbox / "Work").rename(mailbox / name)
    summary = " ".join(str(oddsmith.fit(mailbox, "folder")).split())
    assert f"spam is in 'Junk E-mail', and good mail in 'Inbox' and '{name}'" in summary


@pytest.mark.parametrize("name", ["Lists.spam-l", "Spam reports", "Spamverdacht"])
def test_a_doubtful_folder_is_asked_about(mailbox, name):
    (mailbox / "Work").rename(mailbox / name)
    with pytest.raises(oddsmith.OddsmithError, match=f"'{name}' does not tell.*event="):
        oddsmith.fit(mailbox, "folder")
    for event, spams in ("Junk E-mail", 40), (f"Junk E-mail, {name}", 60):
        model = oddsmith.fit(mailbox, "folder", event=event)
        assert model.evaluate(mailbox).confusion().loc["spam"].sum() == spams


def test_the_trash_is_left_out(mailbox):
    (mailbox / "Work").rename(mailbox / "Trash")
    model = oddsmith.fit(mailbox, "folder")
    assert model.rows == 60
    assert "Left out 20 rows in 'Trash'" in model.notes[0]
    assert len(model.predict(mailbox / "Trash")) == 20


def test_junk_that_is_only_recent_is_not_held_out_by_date(tmp_path):
    for kind, days in ("ham", range(200)), ("spam", range(175, 200)):
        (tmp_path / kind).mkdir()
        for day in days:
            (tmp_path / kind / f"{day}.eml").write_bytes(letter(kind, day).as_bytes())
    assert not oddsmith.fit(tmp_path, "folder").tuning.looks_forward


def test_a_filter_that_catches_little_says_so(tmp_path):
    """The later spam is like the earlier ham, and the reverse."""
    for day in range(80):
        for kind, other in ("ham", "spam"), ("spam", "ham"):
            (tmp_path / kind).mkdir(exist_ok=True)
            message = letter(kind if day < 50 else other, day).as_bytes()
            (tmp_path / kind / f"{day}.eml").write_bytes(message)
    assert "The filter catches only 0%" in " ".join(oddsmith.fit(tmp_path, "folder").notes)


def test_a_budget_that_so_few_messages_cannot_show_is_named(mailbox):
    with pytest.warns(oddsmith.OddsmithWarning, match="needs 1,000 of them"):
        oddsmith.fit(mailbox, "folder", false_positive_rate=0.001, time=False)
    # In time it is to hold with 95% confidence, which by the rule of three takes 3 / rate.
    with pytest.warns(oddsmith.OddsmithWarning, match="needs 59 of them"):
        oddsmith.fit(mailbox, "folder", false_positive_rate=0.05)


def test_good_and_bad_folders_make_a_filter(tmp_path):
    mail = write_folders(tmp_path / "mail")
    expected = oddsmith.fit(mail, "folder")
    (mail / "ham").rename(mail / "good")
    (mail / "spam").rename(mail / "bad")
    found = oddsmith.fit(mail, "folder")
    assert (found.event, found.threshold) == ("bad", expected.threshold) == ("bad", 0.75)


def test_a_model_that_cannot_learn_is_not_served_as_a_learner(path, mailbox):
    oddsmith.fit(mailbox, "folder").shrink(mailbox, 0.8).save(path)
    command = [*COMMAND, "serve", path, "--port", "0", "--spamd", "0", "--allow-tell"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "recalibrated, shrunk" in done.stderr


def test_a_strange_folder_alone_is_not_taken_for_ham(mailbox, spam_filter):
    (mailbox / "Junk E-mail").rename(mailbox / "missed")
    with pytest.raises(oddsmith.OddsmithError, match="'missed'"):
        spam_filter.update(mailbox / "missed")


@pytest.mark.parametrize("options", [{}, {"l2": 10}, {"threshold": 0.999}, {"link": "probit"}])
@pytest.mark.parametrize("kind", ["spam", "ham"])
def test_a_correction_mends_its_message(tmp_path, options, kind):
    model = oddsmith.fit(write_folders(tmp_path / "mail"), "folder", **options)
    model.save(path := tmp_path / "spam.json")
    message = letter("ham" if kind == "spam" else "spam", 99).as_bytes()
    for label in kind, "ham" if kind == "spam" else "spam":
        learn(path, message, label == "spam")
        assert predicted(path, message) == label


def test_a_message_that_cannot_be_mended_changes_nothing(tmp_path):
    model = oddsmith.fit(write_folders(tmp_path / "mail"), "folder", threshold=1 - 1e-13)
    model.save(path := tmp_path / "spam.json")
    before = path.read_bytes()
    with pytest.raises(oddsmith.OddsmithError, match="nothing was learnt"):
        learn(path, letter("ham", 99).as_bytes(), True)
    assert path.read_bytes() == before


def test_a_model_of_short_messages_learns_too(tmp_path):
    rows = {"label": [1, 0] * 2, "message": ["Win cash", "Call me", "Win now", "Call us"]}
    oddsmith.fit(rows, formula="label ~ text(message)", l2=0.01).save(tmp_path / "m.json")
    learn(tmp_path / "m.json", b"Subject: Cheap\n\nwatches", True)
    found = oddsmith.load(tmp_path / "m.json").predict({"message": ["cheap watches", "Call me"]})
    assert list(found) == [1, 0]


def test_no_correction_is_lost_when_several_run_at_once(path, spam_filter):
    def run(number):
        message = b"Subject: offer\n\nword%d other%d" % (number, number)
        subprocess.run([*COMMAND, "learn", path, "--spam"], input=message, check=True)

    path.chmod(0o640)
    with ThreadPoolExecutor(5) as learners:
        list(learners.map(run, range(5)))
    assert oddsmith.load(path).rows == spam_filter.rows + 5
    assert [(each.name, each.stat().st_mode & 0o777) for each in path.parent.iterdir()] == [
        ("spam.json", 0o640)
    ]


@pytest.mark.parametrize(
    ("options", "message", "problem"),
    [
        ((), b"Subject: a\n\nb", "one of --spam and --ham"),
        (("--spam", "--ham"), b"Subject: a\n\nb", "one of --spam and --ham"),
        (("--ham",), b"\n", "empty"),
        (("--ham",), b"mail/ham/1.eml\n", "not a mail message"),
        (("--ham",), b"From \nSubject: a\n\nb\n\n" * 2, "an mbox of 2 messages"),
    ],
)
def test_bad_input_leaves_the_file_alone(path, options, message, problem):
    before = path.read_bytes()
    done = subprocess.run([*COMMAND, "learn", path, *options], input=message, capture_output=True)
    assert (done.returncode, path.read_bytes()) == (1, before)
    assert problem in done.stderr.decode()


def test_the_model_stops_growing(path, monkeypatch):
    monkeypatch.setattr(text, "_MOST_SINGLES", 100)
    sizes = []
    for number in range(8):
        words = " ".join(f"w{number}x{each}" for each in range(50))
        learn(path, message := f"Subject: win\n\n{words}".encode(), number % 2 == 0)
        assert predicted(path, message) == ("ham" if number % 2 else "spam")
        sizes.append(len(oddsmith.load(path).names))
    assert np.diff(sizes).tolist() == [50, 50, 0, 0, 0, 0, 0]


def test_a_budget_holds_though_only_spam_is_reported(tmp_path):
    random = np.random.default_rng(0)
    shares = np.exp(random.normal(size=400) + np.outer([-0.2, 0.2], random.normal(size=400)))

    def texts(is_spam, count):
        drawn = random.choice(400, (count, 40), p=shares[is_spam] / shares[is_spam].sum())
        return [" ".join(f"word{each}" for each in row) for row in drawn]

    rows = pd.DataFrame({"spam": [0] * 500 + [1] * 500, "body": texts(0, 500) + texts(1, 500)})
    oddsmith.fit(rows, "spam", false_positive_rate=0.02).save(path := tmp_path / "m.json")
    shutil.copy(path, tmp_path / "first.json")
    for body in texts(1, 100):
        learn(path, f"Subject: \n\n{body}".encode(), True)
    model, first = oddsmith.load(path), oddsmith.load(tmp_path / "first.json")
    ham = {"body": texts(0, 5000)}
    assert model.predict(ham).mean() < 0.03 < model.predict(ham, first.threshold).mean()
