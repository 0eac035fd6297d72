"""`opjudge doctor`."""

import os
import socket
import sys
from pathlib import Path

import pytest
import torch

from harness import opjudge, python, run

HOST_STEPS = ["PyTorch", "opjudge", "device"]
REMOTE_STEPS = [*HOST_STEPS, "name", "port", "certificates", "versions", "round trip"]


def doctor(*flags):
    """What each step has said, and the step that has failed, if any."""
    done = opjudge("doctor", *flags)
    lines = done.stdout.splitlines()
    said = {line[6:20].strip(): line[20:] for line in lines}
    assert all(line.startswith("ok ") for line in lines[:-1]), done.stdout + done.stderr
    failed = [*said][-1] if lines[-1].startswith("FAIL") else None
    assert done.returncode == (2 if failed else 0)
    assert not failed or "; " in said[failed]
    return said, failed


def python_that_first(code):
    """A program for --python."""
    path = Path("python")
    path.write_text(
        f"#!{sys.executable}\nimport runpy, sys\n{code}\n"
        "sys.argv.pop(0)\nrunpy.run_path(sys.argv[0], run_name='__main__')\n"
    )
    path.chmod(0o755)
    return "./python"


def test_a_sound_installation_leaves_no_file():
    said, failed = doctor()
    assert ([*said], failed) == ([*HOST_STEPS, "server", "round trip"], None), said
    assert torch.__version__ in said["PyTorch"]
    assert os.listdir() == []


def test_a_sound_connection_stores_the_verdict(server):
    said, failed = doctor(*server.flags)
    assert ([*said], failed) == (REMOTE_STEPS, None), said
    assert "127.0.0.1" in said["name"]
    assert "'opjudge client'" in said["certificates"]
    assert " 0 failed" in opjudge("report", "opjudge-doctor", *server.flags).stdout


def test_it_does_not_hide_the_latest_training(lab):
    flags = [*lab.flags[:2], "--tls", "red"]
    run(python("import torch; torch.ones(1)"), *flags, "--run-id=training")
    assert doctor(*flags)[1] is None
    assert "Run training: " in opjudge("report", *flags).stdout


@pytest.mark.parametrize(
    ("code", "step", "words"),
    [
        ("sys.modules['torch'] = None", "PyTorch", "install PyTorch"),
        ("import os; os.kill(os.getpid(), 9)", "PyTorch", "status 137"),
        ("import torch; torch.version.__version__ = '2.8.0'", "opjudge", "has 2.8.0; install"),
    ],
)
def test_a_broken_python(code, step, words):
    said, failed = doctor("--python", python_that_first(code))
    assert failed == step
    assert words in said[step]


def test_a_missing_python():
    assert "--python" in doctor("--python", "./none")[0]["PyTorch"]


def test_a_missing_device():
    assert doctor("--device", "npu")[1] == "device"


def test_an_accelerator_is_found_and_its_fault_is_not_blamed_on_opjudge():
    tests = str(Path(__file__).parent)
    code = f"sys.path.append({tests!r}); import simulator\n"
    code += "fault = simulator.fault('aten::matmul'); fault.__enter__()"
    said, failed = doctor("--python", python_that_first(code))
    assert (said["device"], failed) == ("sim:0", "round trip")
    assert "aten::matmul is wrong on this device" in said["round trip"]


def test_an_address_without_a_port(tls):
    assert doctor("--server", "localhost", "--tls", tls)[1] == "name"


def test_a_closed_port(tls):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said, failed = doctor("--server", f"127.0.0.1:{closed.getsockname()[1]}", "--tls", tls)
    assert failed == "port"
    assert "start `opjudge serve`" in said["port"]


def test_another_authoritys_certificates(server):
    assert opjudge("certs", "init", "other").returncode == 0
    said, failed = doctor("--server", server.address, "--tls", "other")
    assert failed == "certificates"
    assert "is not from the authority" in said["certificates"]
