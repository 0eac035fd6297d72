"""Help, completion, colour, and the variables that stand in for flags."""

import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import torch

from harness import opjudge, python, run
from opjudge import Error, Judge

ONE_CALL = python("import torch; torch.ones(1)")


def complete(*words):
    kind, *offers = opjudge("complete", "--", *words).stdout.splitlines()
    return [offer.split("\t")[0] for offer in offers] if kind == "words" else kind


def commands(*path):
    yield path
    if "SUBCOMMANDS" in opjudge(*path, "--help").stdout:
        for name in complete(*path, ""):
            yield from commands(*path, name)


def test_every_command_has_examples_with_flags_that_exist():
    flags = {path: complete(*path, "-") for path in commands()}
    assert {("run",), ("certs", "issue"), ("acc_check",)} <= flags.keys()
    assert ("agent",) not in flags
    for path in flags:
        examples = opjudge(*path, "--help").stdout.partition("EXAMPLES:")[2]
        found = re.findall(r"^  (?:source <\()?opjudge ([^#)|\n]*)", examples, re.MULTILINE)
        assert found, path
        for example in found:
            words = shlex.split(example.partition(" -- ")[0])
            command = max((each for each in flags if each == tuple(words[: len(each)])), key=len)
            assert command, example
            assert {word for word in words if word.startswith("-")} <= {*flags[command]}, example


def test_completion_knows_what_a_value_may_be():
    assert "cann-l2" in complete("run", "--standard", "")
    assert complete("completion", "") == ["bash", "fish", "zsh"]
    assert complete("run", "--tls=") == complete("certs", "init", "") == "folders"
    assert complete("run", "--json", "") == complete("run", "--", "python", "--s") == "files"
    assert complete("run", "--fail-fast", "--", "") == "programs"
    assert complete("run", "--run-id", "") == []
    assert "--steps" in complete("run", "--run-id", "report", "")


def test_version():
    assert re.fullmatch(r"opjudge \d+\.\d+\.\d+\n", opjudge("--version").stdout)


def test_colour_is_for_a_terminal_that_wants_it():
    def is_coloured(**variables):
        screen, terminal = pty.openpty()
        variables = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
        subprocess.run(["opjudge", "report"], stdout=terminal, env=variables, check=True)
        os.close(terminal)
        with open(screen, "rb", buffering=0) as shown:
            return b"\x1b[" in shown.read(1 << 16)

    with Judge(db="opjudge.db") as judge:
        judge.check("aten::neg", [torch.ones(2)], result=torch.ones(2))
    assert is_coloured()
    assert not is_coloured(NO_COLOR="1")
    assert not is_coloured(TERM="dumb")
    assert "\x1b" not in opjudge("report").stdout


@pytest.fixture
def named(server, monkeypatch):
    monkeypatch.setenv("OPJUDGE_SERVER", server.address)
    monkeypatch.setenv("OPJUDGE_TLS", str(server.tls))


@pytest.fixture
def unusable(monkeypatch):
    monkeypatch.setenv("OPJUDGE_SERVER", "no-port")
    monkeypatch.setenv("OPJUDGE_TLS", "nowhere")


def test_the_variables_name_the_server_of_each_command(named):
    assert run(ONE_CALL, "--run-id", "by-variable").status == 0
    with Judge(record="calls", run_id="submitted") as judge, judge.capture():
        torch.ones(1)
    assert opjudge("submit", "calls").returncode == 0
    with Judge(run_id="judged") as judge:
        call = judge.check("aten::neg", [torch.ones(2)], result=torch.ones(2)).id
    assert {"by-variable", "submitted", "judged"} <= {*opjudge("runs").stdout.split()}
    assert "1 passed" in opjudge("report", "by-variable").stdout
    assert opjudge("repro", call, "--out", "bug").returncode == 0
    assert opjudge("status").returncode == 0
    assert not Path("opjudge.db").exists()


def test_a_flag_wins(unusable, server, monkeypatch):
    assert opjudge("status", *server.flags).returncode == 0
    assert "nowhere" in opjudge("status", "--server", server.address).stderr
    monkeypatch.setenv("OPJUDGE_TLS", str(server.tls))
    assert opjudge("status", "--server", server.address).returncode == 0
    with pytest.raises(Error, match="no-port"):
        Judge()


def test_what_asks_for_this_host_stays_here(unusable):
    with Judge(db="opjudge.db") as judge:
        judge.check("aten::neg", [torch.ones(2)], result=torch.ones(2))
    # So must the commands that it suggests.
    assert " --db opjudge.db" in opjudge("report", "--db", "opjudge.db").stdout
    code = "import torch, opjudge; assert opjudge.compare(*torch.ones(2, 3)).status == 'pass'"
    subprocess.run(python(code), check=True)


def test_half_a_setting_is_named_and_an_empty_one_is_none(monkeypatch):
    monkeypatch.setenv("OPJUDGE_SERVER", "localhost:1")
    assert "OPJUDGE_SERVER needs certificates" in opjudge("runs").stderr
    monkeypatch.setenv("OPJUDGE_SERVER", "")
    monkeypatch.setenv("OPJUDGE_TLS", "nowhere")
    assert "opjudge.db" in opjudge("runs").stderr
    assert "--server is required" in opjudge("status").stderr
    assert "--tls is required" in opjudge("serve", "--listen", "localhost:0").stderr


@pytest.mark.parametrize(
    "words", [["run", "--", "\x1b[2J"], ["serve", "--listen=\x1b[2J", "--tls=."], ["\x1b[2J"]]
)
def test_an_error_holds_nothing_that_a_terminal_obeys(words):
    said = opjudge(*words).stderr
    assert ("\x1b" in said, r"\x1b[2J" in said) == (False, True), said
