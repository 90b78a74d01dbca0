"""Mail in its order of arrival, beside bogofilter: `python -m benchmarks.delivery FOLDER`.

The folder holds `ham` and `spam`, with a file for each message. It needs bogofilter and spamc.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from email.parser import BytesHeaderParser
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

import numpy as np

import oddsmith

TRAINING = 1000


def arrival(file):
    """The time of the last hop, as senders forge `Date`."""
    headers = BytesHeaderParser().parsebytes(file.read_bytes())
    for text in str(headers["Received"]).rpartition(";")[2], str(headers["Date"]):
        if parsed := parsedate_tz(text):
            return mktime_tz(parsed)
    return 0


def run(command, file):
    with file.open("rb") as message:
        return subprocess.run(command, stdin=message, capture_output=True).stdout


def serve(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    options = ["--port", "0", "--spamd", port, "--allow-tell"]
    service = subprocess.Popen(
        [sys.executable, "-m", "oddsmith", "serve", model, *options], stderr=subprocess.DEVNULL
    )
    spamc = ["spamc", "-x", "-d", "127.0.0.1", "-p", port, "-s", "64000000"]
    while service.poll() is None and subprocess.run([*spamc, "-K"], capture_output=True).returncode:
        time.sleep(0.2)
    return service, spamc


def race(files, spamc, bogofilter):
    """Each message goes to both in turn, and a filter that errs is told so at once."""
    contenders = {
        "oddsmith": (spamc, b"X-Spam-Status: Yes", lambda kind: [*spamc, "-L", kind]),
        "bogofilter": (
            [*bogofilter, "-p", "-o", "0.5,0.5"],
            b"X-Bogosity: Spam",
            lambda kind: [*bogofilter, "-s" if kind == "spam" else "-n"],
        ),
    }
    errors, seconds = Counter(), {name: [] for name in contenders}
    for file in files:
        for name, (judge, mark, correction) in contenders.items():
            began = time.perf_counter()
            marked = run(judge, file)
            seconds[name].append(time.perf_counter() - began)
            if (mark in marked.partition(b"\n\n")[0]) != ((kind := file.parent.name) == "spam"):
                errors[name, kind] += 1
                run(correction(kind), file)
    for name in contenders:
        print(
            f"{name:10} blocked {errors[name, 'ham']} and missed {errors[name, 'spam']} of "
            f"{len(files):,}, at a median of {1000 * np.median(seconds[name]):.1f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(sorted(parser.parse_args().folder.glob("*/*")), key=arrival)
    with tempfile.TemporaryDirectory() as scratch:
        oddsmith.fit(files[:TRAINING], "folder").save(model := Path(scratch, "spam.json"))
        bogofilter = ["bogofilter", "-d", scratch]
        for file in files[:TRAINING]:
            run([*bogofilter, "-s" if file.parent.name == "spam" else "-n"], file)
        service, spamc = serve(model)
        try:
            race(files[TRAINING:], spamc, bogofilter)
        finally:
            service.terminate()
            service.wait()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
