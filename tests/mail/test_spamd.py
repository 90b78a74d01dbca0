"""SpamAssassin's protocol, from `spamc` and from a bare socket."""

import math
import re
import shutil
import socket
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import oddsmith
from tests.mail.letters import letter
from tests.samples import two_groups
from tests.service.serving import COMMAND, serving

SPAM, HAM = (letter(kind, 99).as_bytes() for kind in ("spam", "ham"))


def spamc(server, message, *options):
    if not shutil.which("spamc"):
        pytest.skip("spamc is not installed")
    command = ["spamc", "-d", "127.0.0.1", "-p", str(server.spamd_port), *options]
    done = subprocess.run(command, input=message, capture_output=True)
    return done.stdout, done.returncode


def ask(server, content):
    with socket.create_connection(("127.0.0.1", server.spamd_port), timeout=60) as client:
        client.sendall(content)
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as answer:
            return answer.read()


def request(command, message, more=b""):
    return b"%s SPAMC/1.5\r\n%sContent-length: %d\r\n\r\n%s" % (
        command,
        more,
        len(message),
        message,
    )


@pytest.mark.parametrize(("message", "is_spam"), [(SPAM, True), (HAM, False)], ids=["spam", "ham"])
def test_each_way_of_asking_gives_the_model_s_risk(spamd, spam_filter, tmp_path, message, is_spam):
    (tmp_path / "one.eml").write_bytes(message)
    risk = spam_filter.predict_proba(tmp_path / "one.eml")["spam"][0]
    points = math.floor(10 * (5 + math.log(risk / (1 - risk) / 3))) / 10
    assert spamc(spamd, message, "-c") == (b"%.1f/5.0\n" % points, is_spam)
    assert b"%.6f" % risk in spamc(spamd, message, "-R")[0]
    assert bool(spamc(spamd, message, "-r")[0]) == is_spam
    assert (b"SPAM" in spamc(spamd, message, "-y")[0]) == is_spam
    status, answer = spamd.ask("/predict", message, **{"content-type": "message/rfc822"})
    assert (status, answer["p_spam"]) == (200, pytest.approx(risk, rel=1e-9))


@pytest.mark.parametrize("options", [(), ("--headers",)])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_only_spam_is_flagged_and_no_forged_header_stays(spamd, options, ending):
    for message in SPAM, HAM:
        # spamc itself loses what follows a NUL when it joins the headers to the body.
        odd = b"\xff" if options else b"\xff\0"
        sent = (message + odd + b"\n\n" + b"the\n" * 50_000).replace(b"\n", ending)
        forged = b"X-Spam-Flag: NO\nx-spam-status : No,\n score=-9\n".replace(b"\n", ending)
        marked, status = spamc(spamd, forged + sent, "-x", *options)
        assert status == 0
        assert marked.endswith(sent)
        names = re.findall(rb"(?m)^X-Spam-(\S+): .*\n", marked.removesuffix(sent))
        flag = [b"Flag"] * (message is SPAM)
        assert names == [*flag, b"Checker-Version", b"Level", b"Status", b"Probability"]
        assert marked.removesuffix(sent).count(ending) == len(names)


def test_other_forms_of_a_request(spamd):
    expected = ask(spamd, request(b"CHECK", SPAM))
    assert re.fullmatch(rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; [\d.]+ / 5.0\r\n\r\n", expected)
    assert ask(spamd, b"CHECK SPAMC/1.2\r\n\r\n" + SPAM) == expected
    assert ask(spamd, request(b"CHECK", zlib.compress(SPAM), b"Compress: zlib\r\n")) == expected
    assert ask(spamd, b"PING SPAMC/1.5\r\n\r\n") == b"SPAMD/1.5 0 PONG\r\n"
    with ThreadPoolExecutor(20) as clients:
        answers = clients.map(
            lambda _: ask(spamd, request(b"CHECK", SPAM + b"\n" * 10**5)), range(60)
        )
        assert set(answers) == {expected}


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"POST / HTTP/1.1\r\n\r\n" + request(b"CHECK", SPAM), 76),
        (request(b"CHECK", SPAM)[:-1], 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\n" + b"a: b\r\n" * 20_000, 76),
        (request(b"CHECK", SPAM, b"Compress: zlib\r\n"), 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: 64000001\r\n\r\n" + SPAM, 65),
        (request(b"CHECK", zlib.compress(bytes(65 * 10**6), 1), b"Compress: zlib\r\n"), 65),
        (request(b"TELL", SPAM, b"Message-class: ham\r\nSet: local\r\n"), 69),
    ],
    ids=range(8),
)
def test_a_bad_request_is_refused_and_harms_nothing(spamd, content, status):
    before = spamd.path.read_bytes()
    assert re.fullmatch(rb"SPAMD/1.0 %d [^\r\n]+\r\n" % status, ask(spamd, content))
    assert b"Spam: True" in ask(spamd, request(b"CHECK", SPAM))
    assert spamd.path.read_bytes() == before


def test_a_service_that_may_be_taught(spam_filter, tmp_path):
    options = "--spamd", "0", "--allow-tell", "--max-body", "20kB"
    with serving(spam_filter, tmp_path, *options) as server:
        assert spamc(server, SPAM, "-L", "ham")[1] == 0
        assert spamc(server, SPAM, "-c")[1] == 0
        assert oddsmith.load(server.path).rows == spam_filter.rows + 1
        assert spamc(server, SPAM, "-L", "forget")[1] != 0
        subprocess.run([*COMMAND, "learn", server.path, "--spam"], input=SPAM, check=True)
        server.wait_for(loads=3)
        assert spamc(server, SPAM, "-c")[1] == 1
        large = SPAM + b"win\n" * 10_000
        assert spamc(server, large) == (large, 0)
    assert "win" not in server.log


def test_a_model_that_is_no_filter_is_refused(tmp_path):
    with serving(oddsmith.fit(two_groups(), "y"), tmp_path) as server:
        assert server.ask("/predict", SPAM, **{"content-type": "message/rfc822"})[0] == 415
    command = [*COMMAND, "serve", server.path, "--port", "0", "--spamd", "0"]
    assert "which a message lacks" in subprocess.run(command, capture_output=True, text=True).stderr
