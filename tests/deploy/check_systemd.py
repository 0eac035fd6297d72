import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from stand_in import DEPLOY, daemon, localize, place

from harness import opjudge, python, run

UNIT = (DEPLOY / "systemd/opjudge.service").read_text()
GPU = (DEPLOY / "systemd/gpu.conf").read_text()
# oneDNN generates code for this.
CONVOLUTION = python("import torch; torch.conv2d(torch.ones(2, 16, 9, 9), torch.ones(8, 16, 3, 3))")


def analyze(*words):
    return subprocess.run(["systemd-analyze", *words], capture_output=True, text=True, check=False)


def values(unit, name):
    return re.findall(rf"^{name}=(.+)$", unit, re.MULTILINE)


def system_calls(names):
    calls = set()
    for name in names.split():
        if not name.startswith("@"):
            calls.add(name)
            continue
        _, *lines = analyze("syscall-filter", name).stdout.splitlines()
        calls |= system_calls(" ".join(line for line in lines if "#" not in line))
    return calls


def allowed_calls(unit):
    calls = set()
    for names in values(unit, "SystemCallFilter"):
        listed = system_calls(names.removeprefix("~"))
        calls = calls - listed if names.startswith("~") else calls | listed
    return calls


def filtered_command(unit):
    families = values(unit, "RestrictAddressFamilies")[-1]
    command = shlex.split(localize(values(unit, "ExecStart")[-1]))
    script = Path(__file__).with_name("filtered.py")
    return [sys.executable, script, " ".join(allowed_calls(unit)), families, *command]


@pytest.fixture(autouse=True)
def installed(in_scratch_folder, tls):
    place("/opt/opjudge/bin/opjudge").symlink_to(shutil.which("opjudge"))
    settings = (DEPLOY / "systemd/serve.toml").read_text()
    place("/etc/opjudge/serve.toml").write_text(localize(settings))
    shutil.copytree(tls, place("/etc/opjudge/tls"))
    place("/var/lib/opjudge").mkdir()


@pytest.mark.parametrize("drop_in", ["", GPU], ids=["cpu", "gpu"])
def test_systemd_accepts_the_unit_and_finds_it_confined(drop_in):
    Path("opjudge.service").write_text(localize(UNIT))
    Path("opjudge.service.d").mkdir()
    Path("opjudge.service.d/gpu.conf").write_text(localize(drop_in))
    verified = analyze("verify", "--recursive-errors=no", "./opjudge.service")
    assert (verified.returncode, verified.stderr) == (0, "")
    scored = analyze("security", "--offline=true", "--threshold=20", "./opjudge.service")
    print(scored.stdout.splitlines()[-1])
    assert scored.returncode == 0, scored.stdout
    assert ("char-nvidia" in scored.stdout) == bool(drop_in)


def test_the_command_serves_under_the_units_filter_and_stops_cleanly(tls):
    folder = localize(values(UNIT, "WorkingDirectory")[0])
    with daemon(filtered_command(UNIT), "log", cwd=folder) as server:
        result = run(CONVOLUTION, "--server", server.address(), "--tls", tls)
        assert (result.status, len(result.having("pass"))) == (0, 3), result.stderr
        server.process.terminate()
        assert server.process.wait(60) == 0
    assert " pass " in opjudge("runs", cwd=folder).stdout


def test_without_seccomp_in_the_filter_it_would_not_start():
    command = filtered_command(UNIT.replace("SystemCallFilter=seccomp", ""))
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 2
    assert "allow seccomp" in done.stderr


def test_the_gpu_command_gets_as_far_as_looking_for_a_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = filtered_command(UNIT + GPU)
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 2
    assert "CUDA" in done.stderr


def test_the_gpu_filter_has_the_calls_by_which_a_worker_confines_itself():
    source = (DEPLOY.parent / "server/replay/gpu_sandbox.cc").read_text()
    needed = set(re.findall(r"syscall\(SYS_(\w+)", source))
    assert "capset" in needed
    assert needed <= allowed_calls(UNIT + GPU)
