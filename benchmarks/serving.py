"""The service beside a scikit-learn pipeline on its server: `python -m benchmarks.serving`."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import oddsmith

EXAMPLE = Path(__file__).parent.parent / "examples" / "credit.csv"
ROWS = pd.read_csv(EXAMPLE, keep_default_na=False)
TARGET, CONNECTIONS = "creditability", 8
RECORDS = ROWS.drop(columns=TARGET).to_dict("records")


def pipeline_service():
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore"))
    pipeline = make_pipeline(columns, LogisticRegression())
    pipeline.fit(ROWS.drop(columns=TARGET), ROWS[TARGET])

    async def predict(request):
        record = pd.DataFrame([await request.json()])
        return JSONResponse({"p_bad": pipeline.predict_proba(record)[0, 0]})

    return Starlette(routes=[Route("/predict", predict, methods=["POST"])])


@contextmanager
def serving(*command):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", *command, "--port", str(port)]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


async def load(port, requests, records=RECORDS, halfway=lambda: None):
    """Requests a second, and how often each status and answer came."""
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
    messages = [head % (len(body), body) for body in (json.dumps(e).encode() for e in records)]
    numbers, answers = iter(range(requests)), Counter()

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            if number == requests // 2:
                halfway()
            writer.write(messages[number % len(messages)])
            headers = await reader.readuntil(b"\r\n\r\n")
            length = int(headers.partition(b"content-length:")[2].split()[0])
            answers[int(headers.split()[1]), await reader.readexactly(length)] += 1
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CONNECTIONS)))
    return requests / (time.perf_counter() - began), answers


def rate(port, requests):
    asyncio.run(load(port, requests // 10))
    found, answers = asyncio.run(load(port, requests))
    assert {status for status, _ in answers} == {200}
    return found


def main(path):
    peer = "uvicorn", "benchmarks.serving:pipeline_service", "--factory", "--log-level", "warning"
    with serving(*peer) as port:
        other = rate(port, 2000)
    print(f"scikit-learn's pipeline {other:8,.0f} a second")
    for name, scorecard in (("a plain model", False), ("a card, with reasons", True)):
        oddsmith.fit(ROWS, TARGET, scorecard=scorecard).save(path)
        with serving("oddsmith", "serve", path) as port:
            own = rate(port, 20_000)
        print(f"{name:23} {own:8,.0f} a second, {own / other:.1f} times")
    new = oddsmith.fit(ROWS, TARGET, scorecard=True, base_score=800)
    with serving("oddsmith", "serve", path) as port:
        answers = asyncio.run(load(port, 100_000, RECORDS[:1], lambda: new.save(path)))[1]
    for (status, body), count in answers.items():
        print(f"Across a reload: {count:,} of status {status}, points {json.loads(body)['points']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"{folder}/model.json")
