import warnings

import pytest

import oddsmith
from tests.mail.letters import write_folders
from tests.service.serving import serving


@pytest.fixture(scope="session")
def spam_filter(tmp_path_factory):
    with warnings.catch_warnings(action="ignore", category=oddsmith.OddsmithWarning):
        return oddsmith.fit(write_folders(tmp_path_factory.mktemp("folders") / "mail"), "folder")


@pytest.fixture(scope="module")
def spamd(spam_filter, tmp_path_factory):
    with serving(spam_filter, tmp_path_factory.mktemp("served"), "--spamd", "0") as server:
        yield server
