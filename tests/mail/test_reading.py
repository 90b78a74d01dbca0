import gzip
import mailbox
from datetime import UTC, datetime
from email.message import EmailMessage

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddsmith
from oddsmith.io.formats.mail.message import record_of
from tests.mail.letters import WORDS, letter, write_folders

COMPARED = ["folder", "date", "subject", "body", "sender_domain"]


def rows_of(data):
    frame = oddsmith.read(data).source.to_pandas()[COMPARED]
    return frame.sort_values(COMPARED, ignore_index=True)


@pytest.mark.parametrize("form", ["maildir", "subfolders", "mbox", "bare mbox", "windows"])
def test_every_kind_of_mailbox_gives_the_same_table(form, tmp_path):
    expected, top = rows_of(write_folders(tmp_path / "files", 5)), tmp_path / "boxes"
    mailbox.Maildir(top) if form == "subfolders" else top.mkdir()
    for kind in WORDS:
        if form == "windows":
            (top / kind).mkdir()
            for path in (tmp_path / "files" / kind).iterdir():
                content = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
                (top / kind / f"{path.stem}.txt").write_bytes(content)
            (top / kind / "Thumbs.db").write_bytes(b"\0")
            continue
        if form == "maildir":
            box = mailbox.Maildir(top / kind)
            (top / kind / "dovecot-uidlist").write_text("3 V1")
            (top / kind / "tmp" / "half").write_text("Subject: not yet delivered\n\n")
        elif form == "subfolders":
            box = mailbox.Maildir(top).add_folder(kind)
        else:
            box = mailbox.mbox(top / (f"{kind}.mbox" if form == "mbox" else kind))
        for number in range(5):
            box.add(letter(kind, number))
        box.close()
    assert rows_of(top).equals(expected)
    assert expected.folder.tolist() == ["ham"] * 5 + ["spam"] * 5


def test_a_packed_mbox_is_split_only_between_messages(tmp_path):
    one = b"From a@b.example Mon Jan  1 10:00:00 2024\nSubject: s\n\nFrom here on\n>From there\n\n"
    (tmp_path / "box.gz").write_bytes(gzip.compress(one * 2))
    assert rows_of(tmp_path / "box.gz").body.tolist() == ["From here on\nFrom there"] * 2


def test_a_table_whose_header_has_a_colon_is_not_mail(tmp_path):
    (tmp_path / "rows.csv").write_text("Date: start,Subject: id\n2024-01-01,7\n")
    assert oddsmith.read(tmp_path / "rows.csv").names == ["Date: start", "Subject: id"]


def test_parts_character_sets_and_html():
    message = EmailMessage()
    message["Subject"] = "[SPAM] Grüße aus Köln"
    message["From"] = '"boss@work.example" <x@Cheap.Example>'
    message["Date"] = "Tue, 2 Jan 2024 01:00:00 +0200"
    message["X-Spam-Flag"] = "YES"
    message.set_content("Привет", charset="koi8-r", cte="base64")
    page = "<style>p {color: red}</style><p>vi<!-- x -->ag<b>ra</b>&nbsp;&euro;5<br>now</p>"
    message.add_alternative(page, subtype="html")
    message.add_attachment(b"hidden words", maintype="image", subtype="png")
    record = record_of(message.as_bytes())
    assert record.pop("body").split() == ["Привет", "viagra", "€5", "now"]
    assert record == {
        "date": datetime(2024, 1, 1, 23, tzinfo=UTC),
        "subject": "Grüße aus Köln",
        "sender_domain": "cheap.example",
        "message_id": "",
    }


@pytest.mark.parametrize(
    "head",
    [
        b"Content-Type: text/plain; charset=nonsense",
        b"Content-Type: text/plain; charset*=a\0b''x",
        b"Content-Type: multipart/mixed; boundary=never",
        b"Subject: =?utf-8?b?=?= \xff\nDate: 99 Foo 99999999999999999999 25:00 +9999",
        b"Content-Type: message/rfc822\n\n" * 2000 + b"Subject: deep",
    ],
    ids=range(5),
)
def test_a_malformed_message_keeps_its_words(head):
    assert "win caf" in record_of(head + b"\n\nwin caf\xe9")["body"]


@given(st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=8)), max_size=6))
def test_any_damage_gives_text_that_can_be_stored(edits):
    message = letter("spam")
    message.add_alternative("<p>é</p>", subtype="html")
    message.set_boundary("edge")
    content = bytearray(message.as_bytes())
    for place, noise in edits:
        content[place : place + 3] = noise
    record = record_of(bytes(content))
    assert pa.Table.from_pylist([record]).to_pylist() == [record]
