import os

import pytest

from tests.portability.loops import LOOPS, HostLoop
from tests.support import Project


def pytest_addoption(parser):
    parser.addoption("--host-loop", choices=LOOPS, help="the event loop of the async tests")


def pytest_configure(config):
    if name := config.getoption("--host-loop"):
        config.pluginmanager.register(HostLoop(name))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test has a working folder, and so a default journal, of its own. No real provider is in reach."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ.copy():
        if name.startswith(("DURABLE_", "OPENAI_", "ANTHROPIC_")) and not name.startswith("DURABLE_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.close()
