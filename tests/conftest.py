import os
import signal

import pytest
import torch

import harness
import opjudge

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may reach the developer's own server.
for variable in ("OPJUDGE_SERVER", "OPJUDGE_TLS"):
    os.environ.pop(variable, None)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    assert harness.opjudge("certs", "init", folder).returncode == 0
    return folder


@pytest.fixture(scope="session")
def server(tls, tmp_path_factory):
    with harness.serve(tls, tmp_path_factory.mktemp("server") / "results.db") as running:
        yield running


@pytest.fixture
def lab():
    assert harness.opjudge("certs", "init", "ca").returncode == 0
    for name in ("red", "blue", "admin"):
        assert harness.opjudge("certs", "issue", name, "--tls", "ca", "--out", name).returncode == 0
    with harness.serve("ca", "lab.db", "--workers=1", "--reader=admin") as server:
        yield server


@pytest.fixture(scope="session")
def judge():
    with opjudge.Judge() as shared:
        yield shared


@pytest.fixture
def captured(judge):
    """Runs a function under capture and returns the verdicts of its calls."""

    def capture(function):
        before = len(judge.verdicts())
        with judge.capture():
            function()
        return judge.verdicts()[before:]

    return capture


@pytest.fixture
def tell_apart(judge):
    """Asserts that one result of a call passes and the others fail, and returns their verdicts."""

    def check(op, args, right, *wrong, **kwargs):
        verdict = judge.check(op, args, kwargs, right)
        assert verdict.status == "pass", verdict
        verdicts = [judge.check(op, args, kwargs, result) for result in wrong]
        assert [verdict.status for verdict in verdicts] == ["fail"] * len(wrong), verdicts
        return verdicts

    return check


@pytest.fixture
def authority():
    assert harness.opjudge("certs", "init", "tls").returncode == 0
