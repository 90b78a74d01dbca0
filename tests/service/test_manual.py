"""The answer that the manual shows is the one that the service gives."""

import json
import re

import oddsmith
from tests import manual
from tests.samples import ROOT
from tests.service.serving import serving


def test_the_first_request(tmp_path):
    page = (ROOT / "docs/deployment.md").read_text("utf-8")
    formula = re.search(r'^formula = "(.*)"', page, re.MULTILINE)[1]
    body, shown = re.search(r"^\$ curl .* -d '(.*)'\n(.*)", page, re.MULTILINE).groups()
    with serving(oddsmith.fit(ROOT / "examples/credit.csv", formula=formula), tmp_path) as server:
        answer = server.predict(json.loads(body))
    assert manual.agrees(shown, json.dumps(answer, separators=(",", ":")))
