"""Running `oddsmith serve` on a port of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

COMMAND = [sys.executable, "-m", "oddsmith"]


class Server:
    def __init__(self, path, port):
        self.path, self.port = path, port

    def ask(self, route, body=None, **headers):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request("GET" if body is None else "POST", route, content, headers)
            response = connection.getresponse()
            text = response.read()
            return response.status, text if route == "/" else json.loads(text)

    def predict(self, body):
        status, answer = self.ask("/predict", body)
        assert status == 200
        return answer

    def wait_for(self, **health):
        deadline = time.monotonic() + 60
        while not health.items() <= self.ask("/health")[1].items():
            assert time.monotonic() < deadline
            time.sleep(0.05)


@contextmanager
def serving(model, folder, *options, **environment):
    model.save(path := folder / "model.json")
    command = [*COMMAND, "serve", path, "--port", "0", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
        try:
            address, port = process.stdout.readline().rsplit(":", 1)
            assert address.endswith("http://127.0.0.1")
            server = Server(path, int(port))
            if "--spamd" in options:
                server.spamd_port = int(process.stdout.readline().split()[-1])
            yield server
        finally:
            process.terminate()
        server.log = process.stdout.read()
    assert process.returncode == 0
