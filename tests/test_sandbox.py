"""What a worker cannot do, tried from inside by a plugin."""

import contextlib
import ctypes
import errno
import functools
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import harness
import opjudge
from harness import eventually
from test_plugin import build

aten = torch.ops.aten
MIB = 2**20


@functools.cache
def build_probe(parent):
    source = (harness.PROGRAMS / "probe_plugin.cc").read_text()
    (parent / "probe").mkdir()
    return build(source, parent / "probe")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build_probe(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def lab(plugin, tls, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    flags = ["--workers=1", "--worker-memory=512MiB", "--plugin", plugin]
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.chdir(folder),
    ):
        patch.setenv("LAB_TOKEN", "secret")
        patch.setenv("MKL_VERBOSE", "0")
        with harness.serve(tls, folder / "results.db", *flags) as running:
            yield running


@pytest.fixture
def client(lab):
    with opjudge.Judge(lab.address, lab.tls) as connected:
        yield connected


def ask(judge, action, target=""):
    x = torch.ones(4096, dtype=torch.int32)
    return judge.check("probe::attempt", (x, action, str(target)), {}, x)


def attempt(judge, action, target=""):
    verdict = ask(judge, action, target)
    outcome = re.search("<(.*)>", verdict.reason)
    assert outcome, verdict
    return outcome[1]


def test_a_worker_reads_no_file(lab, client):
    process = Path(f"/proc/{lab.process.pid}")
    paths = [lab.tls / "server.key", lab.tls, lab.db]
    paths += [process / name for name in ("mem", "environ", "fd/2")]
    assert [attempt(client, "read", path) for path in paths] == ["EPERM"] * len(paths)
    assert attempt(client, "old thread", paths[0]) == "EPERM"


def test_a_worker_changes_no_file(client, tmp_path):
    kept = tmp_path / "kept"
    kept.write_text("as it was")
    for action in ("write", "truncate", "remove", "chmod"):
        assert attempt(client, action, kept) == "EPERM", action
    assert attempt(client, "create", tmp_path / "new") == "EPERM"
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "as it was")


def test_a_worker_gets_no_socket(client):
    assert {attempt(client, "socket", int(family)) for family in socket.AddressFamily} == {"EPERM"}
    assert attempt(client, "ring") == "EPERM"


def test_a_worker_reaches_no_other_process(lab, client):
    for action in ("kill", "tgkill", "fcntl", "ioctl", "trace", "peek", "pidfd", "fork", "outlive"):
        assert attempt(client, action, lab.process.pid) == "EPERM", action
    assert attempt(client, "run", "/bin/true") == "EPERM"


def test_a_worker_cannot_write_to_the_tensors(client):
    assert attempt(client, "unprotect") == "EACCES"


def test_a_plugin_is_confined_while_it_loads(client):
    assert attempt(client, "load") == "EPERM EPERM EPERM"


def test_a_worker_has_a_clean_environment_and_no_limit_on_addresses(client):
    worker = Path("/proc") / attempt(client, "pid")
    environment = (worker / "environ").read_text()
    assert "LAB_TOKEN" not in environment
    assert "MKL_VERBOSE=0" in environment
    assert (worker / "oom_score_adj").read_text() == "1000\n"
    assert "NoNewPrivs:\t1" in (worker / "status").read_text()
    assert re.search(r"Max address space +unlimited", (worker / "limits").read_text())


def test_a_worker_inherits_no_descriptor(tls):
    command = ["opjudge", "serve", "--listen=localhost:0", "--tls", tls, "--workers=1"]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(command, stderr=log, pass_fds=[log.fileno()]) as server,
    ):
        try:
            eventually(lambda: "listening on" in Path("log").read_text())
            [worker] = harness.children(server.pid)
            held = [str(link.readlink()) for link in Path(f"/proc/{worker}/fd").iterdir()]
        finally:
            server.kill()
    assert sorted(name.split(":")[0] for name in held) == ["/dev/null"] * 2 + ["pipe", "socket"]


def test_the_embedded_servers_workers_are_confined_too(plugin, tls):
    with opjudge.Judge(plugins=[plugin]) as judge:
        assert attempt(judge, "read", tls / "client.key") == "EPERM"
        assert attempt(judge, "unprotect") == "EACCES"


def test_a_busy_worker_dies_with_its_server(plugin, tls):
    code = """import opjudge, sys, torch
x = torch.ones(1)
opjudge.Judge(*sys.argv[1:]).check("probe::attempt", (x, "hang", ""), {}, x)"""
    with harness.serve(tls, "results.db", "--workers=1", "--plugin", plugin) as server:
        [worker] = harness.children(server.process.pid)
        with subprocess.Popen([*harness.python(code), server.address, tls], process_group=0) as job:
            try:
                eventually(lambda: "memfd:" in Path(f"/proc/{worker}/maps").read_text())
                server.process.kill()
            finally:
                os.killpg(job.pid, signal.SIGKILL)
    status = Path(f"/proc/{worker}/status")

    def is_dead():
        with contextlib.suppress(OSError):
            return "zombie" in status.read_text()
        return True

    eventually(is_dead)


def forbid_filters():
    """As a strict container would."""
    library = ctypes.CDLL(Path(sys.prefix) / "lib" / "libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    allow, fail = 0x7FFF0000, 0x00050000
    rules = ctypes.c_void_p(library.seccomp_init(allow))
    for call in (b"seccomp", b"prctl"):
        number = library.seccomp_syscall_resolve_name(call)
        assert library.seccomp_rule_add(rules, fail | errno.ENOSYS, number, 0) == 0
    assert library.seccomp_load(rules) == 0


def test_where_workers_cannot_be_confined_only_the_embedded_server_runs(tls):
    refused = harness.opjudge(
        "serve", "--listen=localhost:0", "--tls", tls, "--workers=1", preexec_fn=forbid_filters
    )
    assert refused.returncode == 2
    assert re.search("cannot be confined.*allow seccomp", refused.stderr.splitlines()[-1])
    command = harness.python("import torch; torch.ones(1)")
    assert harness.run(command, "--workers=1", preexec_fn=forbid_filters).status == 0


def test_nothing_of_one_owner_reaches_another(plugin):
    assert harness.opjudge("certs", "init", "tls").returncode == 0
    assert harness.opjudge("certs", "issue", "other", "--tls", "tls").returncode == 0
    with (
        harness.serve("tls", "results.db", "--workers=1", "--plugin", plugin) as server,
        opjudge.Judge(server.address, "tls") as first,
        opjudge.Judge(server.address, "other") as second,
    ):
        secret = 0x5EC2E7
        assert attempt(first, "keep", "a") == "a"
        assert attempt(first, "litter", secret) != "0"
        assert attempt(second, "sift", secret) == "0"
        assert attempt(second, "keep", "b") == "b"
        # Taking turns costs no new process.
        assert (attempt(first, "keep", "c"), attempt(second, "keep", "d")) == ("ac", "bd")
        maps = Path(f"/proc/{attempt(second, 'pid')}/maps").read_text()
        assert maps.count("memfd:") == 1


def test_a_small_call_that_would_expand_is_refused_at_no_cost(client):
    worker = attempt(client, "pid")
    one = torch.ones(1)
    calls = [
        (aten.zeros.default, ([2**40],), one),
        (aten.zeros.default, ([2**27],), one),
        (aten.zeros.default, ([2**40],), one.expand(2**40)),
        (aten.repeat.default, (one, [2**14, 2**14]), one),
        (aten.sum.default, (one.expand(2**28),), one),
        (aten.mm.default, (torch.ones(2**14, 1), torch.ones(1, 2**14)), one),
    ]
    for op, args, result in calls:
        verdict = client.check(op, args, {}, result)
        assert (verdict.status, verdict.cause) == ("skip", "resource_limit"), verdict
    assert "--worker-memory" in verdict.reason
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1]
    assert int(peak) * 1024 < 512 * MIB
    # Together these pass the limit, so each must have been given back.
    for _ in range(8):
        assert (
            client.check(aten.zeros.default, ([16 * MIB],), {}, torch.zeros(16 * MIB)).status
            == "pass"
        )
    assert attempt(client, "pid") == worker


def test_the_front_end_ends_a_worker_that_takes_memory_by_other_means(client):
    verdict = ask(client, "hoard", 600)
    assert (verdict.status, verdict.cause) == ("skip", "resource_limit")
    assert "more than 512 MiB" in verdict.reason
    assert attempt(client, "keep", "alive") == "alive"


def test_time_outs_and_restarts_are_logged(plugin, tls):
    flags = ["--workers=1", "--call-timeout=0.2", "--plugin", plugin]
    with (
        harness.serve(tls, "results.db", *flags) as server,
        opjudge.Judge(server.address, tls) as judge,
    ):
        assert ask(judge, "hang").cause == "time_out"
    events = re.findall(r" worker-(\S+)", "".join(server.log))
    assert sorted(events[:3]) == ["restarted", "timed-out", "timed-out"]
