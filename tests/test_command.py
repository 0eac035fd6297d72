"""`opjudge run` as a wrapper, and what it does with bad input."""

import os
import pty
import signal
import socket
import subprocess

import pytest

from harness import opjudge, python, run

ONE_CALL = python("import torch; torch.ones(1); print('ran')")


def assert_refused(result, *words):
    assert result.status == 2
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    for word in words:
        assert word in line


def test_input_output_and_status_pass_through():
    code = "import sys, torch; torch.ones(1); print(input(), sys.argv[1:]); sys.exit(7)"
    result = run([*python(code), "--db", "a b"], input="hello\n")
    assert (result.status, result.stdout) == (7, "hello ['--db', 'a b']\n")
    assert [verdict["status"] for verdict in result.verdicts] == ["pass"]


def test_signals_pass_through():
    code = "import time, torch; torch.ones(1); print(flush=True); time.sleep(60)"
    command = ["opjudge", "run", "--", *python(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
        assert b"1 passed" in process.stderr.read()


def test_progress_shows_on_a_terminal_alone():
    code = "import time, torch; torch.ones(1); time.sleep(1.5)"
    screen, terminal = pty.openpty()
    subprocess.run(["opjudge", "run", "--", *python(code)], stderr=terminal, check=True)
    os.close(terminal)
    assert os.read(screen, 1 << 16).count(b"\x1b[") > 1
    assert "\x1b" not in run(python(code)).stderr


@pytest.mark.parametrize("command", [["true"], python("import torch")])
def test_a_command_without_calls_is_no_success(command):
    assert_refused(run(command), "PyTorch")


def test_missing_command():
    assert_refused(run(["./no-such-program"]), "no-such-program")


@pytest.mark.parametrize("path", ["missing/results.db", ".", "notes.txt"])
def test_unwritable_database(path, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    assert_refused(run(ONE_CALL, "--db", path), path)
    assert (tmp_path / "notes.txt").read_text() == "not a database\n" * 100


def test_unreachable_server(tls):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert_refused(run(ONE_CALL, "--server", address, "--tls", tls), address)


def test_there_is_no_plaintext_mode(server):
    assert_refused(run(ONE_CALL, "--server", server.address), "--tls")
    assert opjudge("serve", "--listen", "localhost:0").returncode == 2


def test_missing_certificates(server):
    assert_refused(run(ONE_CALL, "--server", server.address, "--tls", "nowhere"), "nowhere")


@pytest.mark.parametrize("command", ["report", "runs"])
def test_reading_a_missing_database(command, tmp_path):
    result = opjudge(command, "--db", "missing.db")
    assert result.returncode == 2
    assert "missing.db" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_json_cannot_overwrite_the_database():
    assert run(ONE_CALL, "--run-id", "earlier").status == 0
    result = opjudge("run", "--json", "./opjudge.db", "--", *ONE_CALL)
    assert (result.returncode, result.stdout) == (2, "")
    assert "earlier" in opjudge("runs").stdout


def test_a_limit_on_address_space_costs_no_call():
    result = run(["sh", "-c", 'ulimit -v 16000000; exec "$@"', "sh", *ONE_CALL])
    assert (result.status, len(result.having("pass"))) == (0, 1)


def test_a_process_that_cannot_be_captured_is_no_success():
    code = """import os, resource, torch
torch.ones(1)
if os.fork() == 0:
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    torch.ones(1)
    os._exit(0)
os.wait()
"""
    result = run(python(code))
    assert (result.status, len(result.having("pass"))) == (2, 1)
    assert "could not be captured" in result.stderr


@pytest.mark.parametrize(("seconds", "status", "calls"), [(1, 0, 2), (12, 2, 1)])
def test_a_process_that_outlives_the_command(seconds, status, calls):
    code = f"""import os, time, torch
ready, tell = os.pipe()
if os.fork() == 0:
    torch.ones(1)
    os.write(tell, b".")
    time.sleep({seconds})
    torch.ones(1)
else:
    os.read(ready, 1)
"""
    result = run(python(code))
    assert (result.status, len(result.verdicts)) == (status, calls)
