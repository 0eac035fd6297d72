"""Types into real shells."""

import contextlib
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

SET_UP = {
    "bash": (["bash", "--norc"], "source <(opjudge completion bash)"),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -uD; source <(opjudge completion zsh)"),
}
CASES = {
    "doc": "doctor",
    "certs rev": "certs revoke",
    "run --server host:7443 --fail": "run --server host:7443 --fail-fast",
    "report --format ht": "report --format html",
    "report --format=ju": "report --format=junit",
    "report --db sto": "report --db stored.db",
    "report --db=sto": "report --db=stored.db",
    "status --tls st": "status --tls stash/",
    "submit st": "submit stash/",
    "run_ut -csv": "run_ut -csv_path",
    "run -- opjudge-wor": "run -- opjudge-worker",
    "run -- python sto": "run -- python stored.db",
}


@pytest.fixture(autouse=True)
def files(in_scratch_folder, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("TERM", "dumb")
    Path("stored.db").touch()
    Path("stash").mkdir()


@contextlib.contextmanager
def terminal(command):
    """Gives a function that types a line, and returns the screen up to the next @@."""
    screen, keys = pty.openpty()

    def enter(line):
        os.write(screen, line.encode() + b"\n")
        shown = b""
        while b"@@" not in shown:
            assert select.select([screen], [], [], 120)[0], shown
            shown += os.read(screen, 4096)
        return shown.decode()

    session = ["setsid", "--ctty", *command]
    with subprocess.Popen(session, stdin=keys, stdout=keys, stderr=keys) as shell:
        try:
            yield enter
        finally:
            shell.kill()
            os.close(screen)
            os.close(keys)


@pytest.mark.parametrize("shell", SET_UP)
def test_tab_completes(shell):
    command, set_up = SET_UP[shell]
    with terminal(command) as enter:
        enter(set_up + "; bindkey -e; printf '@%s' @")
        for typed, whole in CASES.items():
            # Ctrl-A and Ctrl-E lead to the ends of the line, which is then printed and not run.
            shown = enter(f"opjudge {typed}\t\x01echo \\<\\< '\x05' \\>\\>; printf '@%s' @")
            line = shown.partition("<<")[2].partition(">>")[0]
            # zsh takes a folder's slash back when the cursor moves.
            assert line.replace("/", "").split() == ["opjudge", *whole.rstrip("/").split()]


@pytest.mark.parametrize(("typed", "whole"), CASES.items())
def test_fish_completes(typed, whole):
    script = f"opjudge completion fish | source; complete -C 'opjudge {typed}'"
    offers = subprocess.check_output(["fish", "--no-config", "-c", script], text=True)
    assert offers.split()[0] == whole.split()[-1]
