"""The manual's recipes, as they are written there, in the real programs."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.mail.letters import letter
from tests.samples import ROOT

MANUAL = (ROOT / "docs" / "spam.md").read_text()
CASES = [("spam", True, True), ("ham", True, False), ("spam", False, False)]
each_case = pytest.mark.parametrize(("kind", "is_up", "is_caught"), CASES)


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


@pytest.fixture
def home():
    """A folder that anyone can use, as these programs give up root."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def recipe(spamd, is_up):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = spamd.spamd_port if is_up else deaf.getsockname()[1]

        def block(language, place=0):
            found = re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.M | re.S)[place]
            return found.replace("7830", str(port))

        yield block


@each_case
@pytest.mark.parametrize("place", [0, 1], ids=["spamc", "filter"])
def test_procmail(recipe, spam_filter, home, place, kind, is_up, is_caught):
    program("spamc")
    home.chmod(0o755)  # procmail distrusts rules that others could change.
    (home / "oddsmith/.venv/bin").mkdir(parents=True)
    command = home / "oddsmith/.venv/bin/oddsmith"
    source = f"PYTHONPATH={ROOT / 'src'} " * (ROOT / "src").is_dir()
    command.write_text(f'#!/bin/sh\n{source}exec {sys.executable} -m oddsmith "$@"\n')
    command.chmod(0o755)
    if is_up:
        spam_filter.save(home / "spam.json")
    (home / "rules").write_text(recipe("procmail", place))
    message = letter(kind, 99).as_bytes()
    settings = [f"HOME={home}", f"MAILDIR={home}", f"DEFAULT={home}/Inbox/", "SHELL=/bin/sh"]
    subprocess.run(
        [program("procmail"), "-m", *settings, home / "rules"], input=message, check=True
    )
    (delivered,) = home.glob("*/new/*")
    assert delivered.parts[-3] == ("Junk" if is_caught else "Inbox")
    assert message in delivered.read_bytes()
    assert (b"X-Spam-Probability" in delivered.read_bytes()) == is_up


@each_case
def test_sieve(recipe, home, kind, is_up, is_caught):
    program("spamc")
    (home / "oddsmith").write_text(recipe("bash"))
    (home / "oddsmith").chmod(0o755)
    settings = recipe("dovecot").replace("/usr/lib/dovecot/sieve-filter", str(home))
    if os.geteuid() == 0:
        settings += "mail_uid = nobody\nmail_gid = nogroup\n"
    (home / "dovecot.conf").write_text(f"{settings}mail_location = maildir:{home}/mail\n")
    (home / "rules.sieve").write_text(recipe("sieve"))
    (home / "one.eml").write_bytes(letter(kind, 99).as_bytes())
    command = [program("sieve-test"), "-c", "dovecot.conf", home / "rules.sieve", home / "one.eml"]
    environment = os.environ | {"HOME": str(home), "USER": "nobody"}
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    folders = re.findall(r"store message in folder: (\w+)", done.stdout)
    assert folders == ["Junk" if is_caught else "INBOX"], done.stderr


@each_case
def test_exim(recipe, home, kind, is_up, is_caught):
    exim = program("exim4")
    if os.geteuid() != 0:
        pytest.skip("Exim takes other settings only from root")
    settings = f"spool_directory = {home}\nlog_file_path = {home}/%slog\nprimary_hostname = here\n"
    settings += "keep_environment =\nacl_smtp_rcpt = accept\n"
    (home / "exim.conf").write_text(settings + recipe("exim"))
    session = "HELO there\nMAIL FROM:<a@b.example>\nRCPT TO:<c@d.example>\nDATA\n"
    session += f"{letter(kind, 99).as_string()}.\nQUIT\n"
    # This only pretends that a host is sending, and delivers nothing.
    command = [exim, "-C", home / "exim.conf", "-bh", "127.0.0.1"]
    done = subprocess.run(
        command, input=session.replace("\n", "\r\n").encode(), capture_output=True
    )
    assert b"250 OK id=" in done.stdout, done.stderr
    assert (b"warn: condition test succeeded" in done.stderr) == is_caught
    assert (b"spam acl condition" in done.stderr) != is_up
