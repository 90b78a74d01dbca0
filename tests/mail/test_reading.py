import base64
import gzip
import mailbox
from datetime import UTC, datetime
from email.message import EmailMessage

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

import oddsmith
from oddsmith.io.formats.mail.folders import names_spam
from oddsmith.io.formats.mail.html import shown_of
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
    page += '<img src="http://a.example/b" alt="pills">'
    message.add_alternative(page, subtype="html")
    message.add_attachment(b"hidden words", maintype="image", subtype="png", filename="a.png")
    record = record_of(message.as_bytes())
    assert record.pop("body").split() == ["Привет", "viagra", "€5", "now", "pills"]
    assert record == {
        "date": datetime(2024, 1, 1, 23, tzinfo=UTC),
        "subject": "Grüße aus Köln",
        "sender_domain": "cheap.example",
        "headers": 'from: "boss@work.example" <x@Cheap.Example>\nmime-version: 1.0\n'
        "part: multipart/mixed\npart: multipart/alternative\npart: text/plain koi8-r base64\n"
        "part: text/html utf-8 quoted-printable\npart: image/png base64 a.png",
        "links": "http://a.example/b",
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


HIDDEN = base64.encodebytes(b"the hidden words")
IN_PARTS = b"Content-Type: multipart/mixed; boundary=%s\n\n--%s\n"
CODED = b"Content-Transfer-Encoding: base64\n\n" + HIDDEN


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Transfer-Encoding:\n (why) BASE64 \n\n" + HIDDEN,
        b"no colon\nContent-Type : (why) text/plain\n" + CODED,
        b"Content-Transfer-Encoding: base64\n\nYSA=\n!" + HIDDEN,
        IN_PARTS % (b"--=_a/b (why)", b"--=_a/b") + b"no colon\n" + CODED,
        IN_PARTS % (b'"a (b) ~"', b"a (b) ~") + CODED,
        IN_PARTS % (b"b", b"b")
        + b"Content-Type: image/png\n\n"
        + b"a\n" * 10**6
        + b"--b\n"
        + CODED,
        b"Content-Type: text/plain; charset=utf-7\n\n+AGgAaQBk-den words",
        b"Content-Type: text/html\n\n" + b"\n" * 500_000 + b"<p>hidden words",
        b"Content-Type: text/html\n\n" + b"<div><b><a_>" * 10_000 + b"hidden words",
        b"Content-Type: text/html\n\n<title><!--</title><svg_><i title='<!--'>hidden <!-->words",
        b"Content-Type: text/html\n\n<svg><style><p>hidden words",
    ],
    ids=range(11),
)
def test_text_that_a_client_shows_cannot_be_hidden(rest):
    assert "hidden words" in record_of(b"Subject: a\n" + rest)["body"]


PIECES = [
    "<p>",
    "</p>",
    "<b>",
    "</b>",
    "<table>",
    "<td>",
    "<style>",
    "</style>",
    "<script>",
    "</script>",
    "<title>",
    "</title>",
    "<textarea>",
    "</textarea>",
    "<!--",
    "-->",
    "--!>",
    "<!-->",
    "<a",
    "<a_",
    "</",
    "<",
    ">",
    "=",
    '"',
    "'",
    "/",
    "-",
    "<![CDATA[",
    "]]>",
    "<select>",
    "&amp",
]


@given(st.lists(st.sampled_from([*PIECES, " ", " seen ", " seen "]), max_size=14))
def test_html_loses_no_word_that_the_whole_parser_shows(pieces):
    page = LexborHTMLParser("".join(pieces))
    page.strip_tags(["script", "style"])
    assert shown_of("".join(pieces)).text.count("seen") >= page.text().count("seen")


@pytest.mark.parametrize(
    ("charset", "codec", "words"),
    [
        ("koi8-r (why)", "koi8-r", "приз"),
        ("windows-874", "cp874", "รางวัล"),
        ("gb2312", "gbk", "會議"),
    ],
)
def test_a_subject_and_a_body_in_their_character_set(charset, codec, words):
    content, name = words.encode(codec), charset.split()[0].encode()
    for subject in content, b"=?%s?b?%s?=" % (name, base64.b64encode(content)):
        kind = f"Content-Type: text/plain; charset={charset}".encode()
        record = record_of(b"Subject: %s\n%s\n\n%s" % (subject, kind, content))
        assert (record["subject"], record["body"]) == (words, words)


def test_nothing_that_is_added_on_delivery_and_no_date_is_a_predictor():
    def predictors(day, added):
        route = f"Received: from a by b with SMTP id 1.{day} for <c+{day}@d>; {day} Mar 2026 09:00"
        head = f"{added}{route}\nMessage-ID: <202603{day}@e>\nDKIM-Signature: d=f; t={day}\n"
        record = record_of(f"{head}Date: {day} Mar 2026 09:00 +0000\n\ntext".encode())
        return record["headers"]

    names = "X-Spam-Status X-Bogosity X-Any-Filter Status X-Keywords X-Gmail-Labels Delivered-To"
    added = "".join(f"{name}: junk\n" for name in names.split())
    expected = "received: from a by b with SMTP\nmessage-id: e\ndkim-signature: f\npart: text/plain"
    assert predictors(11, added) == predictors(12, "") == expected


@pytest.mark.parametrize("wrapper", [b"message/rfc822", b"text/plain"])
def test_a_filter_s_report_gives_the_message_that_it_wraps(wrapper):
    message = letter("spam").as_bytes()
    report = b"Subject: [SPAM]\n" + IN_PARTS % (b"b", b"b") + b"\nIt has 9 points.\n--b\n"
    report += b"Content-Type: %s; x-spam-type=original\n\n%s\n--b--\n" % (wrapper, message)
    assert record_of(report) == record_of(message)


def test_thunderbird_s_folders(tmp_path):
    def box(*pairs):
        return "".join(f"From \nX-Mozilla-Status: {e}\nSubject: {s}\n\na\n\n" for e, s in pairs)

    (tmp_path / "Inbox.sbd").mkdir()
    (tmp_path / "Inbox").write_text(box(("0001", "tea"), ("0009", "prize")))
    (tmp_path / "Inbox.msf").write_text("// <!-- <mdb:mork:z v='1.4'/> -->")
    (tmp_path / "Work").write_text(box(("0001", "lunch")))
    (tmp_path / "Inbox.sbd" / "Junk").write_text(box(("0001", "prize")))
    found = rows_of(tmp_path)[["folder", "subject"]].to_numpy().tolist()
    assert found == [["Inbox", "tea"], ["Junk", "prize"], ["Work", "lunch"]]


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_compressed_maildir_without_its_trash(tmp_path, codec):
    mailbox.Maildir(tmp_path / "Junk")
    for name in "1:2,S", "2:2,ST":
        content = pa.compress(f"Subject: {name}\n\na".encode(), codec, asbytes=True)
        (tmp_path / "Junk" / "cur" / name).write_bytes(content)
    assert rows_of(tmp_path).subject.tolist() == ["1:2,S"]


def test_which_names_are_of_spam():
    assert all(map(names_spam, ["spam", "Junk E-mail", "INBOX.Spam", "spam_2", "JunkMail"]))
    assert not any(map(names_spam, ["not spam", "nonspam", "spamassassin", "Junkers", "Inbox"]))
