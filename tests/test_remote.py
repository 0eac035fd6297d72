"""What a refused client is told, and what a slow or broken server costs."""

import contextlib
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
import torch

from harness import children, opjudge, python, run, serve
from opjudge import Judge

ONE_CALL = python("import torch; torch.ones(1)")
MIB = 1 << 20


def stored_runs(server):
    return opjudge("runs", "--db", server.db).stdout


def test_keys_are_private(tls):
    keys = list(tls.glob("*.key"))
    assert {"server.key", "client.key"} <= {key.name for key in keys}
    assert {key.stat().st_mode & 0o777 for key in keys} == {0o600}


@pytest.mark.parametrize("trusts_server", [False, True])
def test_a_client_of_another_authority_gets_nothing_judged(server, trusts_server):
    opjudge("certs", "init", "foreign")
    if trusts_server:
        shutil.copy(server.tls / "ca.crt", "foreign")
    result = run(ONE_CALL, "--server", server.address, "--tls", "foreign", "--run-id", "intruder")

    assert (result.status, result.verdicts) == (2, [])
    (line,) = result.stderr.splitlines()
    assert "certificate" in line
    assert "intruder" not in stored_runs(server)


def test_an_expired_certificate_is_named(server):
    shutil.copytree(server.tls, "old")
    sign = "openssl x509 -in client.crt -out client.crt -CA ca.crt -CAkey ca.key"
    dates = "-not_before 20200101000000Z -not_after 20210101000000Z"
    subprocess.run(f"{sign} {dates}".split(), cwd="old", check=True, capture_output=True)
    result = run(ONE_CALL, "--server", server.address, "--tls", "old")
    assert result.status == 2
    assert "expired" in result.stderr


def test_tensors_larger_than_the_window_are_judged(tls):
    with (
        serve(tls, "results.db", "--workers=1", f"--window={4 * MIB}") as server,
        Judge(server.address, tls) as judge,
    ):
        x = torch.randn(3 * MIB)
        with judge.capture():
            (x[:100].exp(), x.exp(), x[100:200].exp())
        wrong = x.exp()
        wrong[-1] *= 2
        judge.check(torch.ops.aten.exp.default, (x,), {}, wrong)
    assert [verdict.status for verdict in judge.verdicts()] == ["pass"] * 3 + ["fail"]


@contextlib.contextmanager
def stopped(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_a_slow_server_holds_the_training_back(tls):
    x = torch.zeros(4 * MIB)
    call_bytes, calls, done = 2 * x.nbytes, 48, []

    def train():
        for _ in range(calls):
            done.append(x.add_(1) is x)

    with serve(tls, "results.db", "--workers=1") as server, Judge(server.address, tls) as judge:
        with judge.capture():
            torch.ones(1)
            judge.wait()
            with stopped(children(server.process.pid)):
                training = threading.Thread(target=train)
                training.start()
                training.join(3)
                assert len(done) * call_bytes <= 512 * MIB
            training.join()
        assert [verdict.status for verdict in judge.verdicts()] == ["pass"] * (calls + 1)


def test_a_worker_that_dies_is_replaced_and_its_call_skipped(tls):
    with serve(tls, "results.db", "--workers=1") as server, Judge(server.address, tls) as judge:
        x = torch.ones(4096, 4096)
        with judge.capture():
            x @ x
        waiting = threading.Thread(target=judge.wait)
        waiting.start()
        while waiting.is_alive():
            for worker in children(server.process.pid):
                # Only a worker that has a call maps a client's memory.
                with contextlib.suppress(OSError):
                    if "memfd:opjudge" in Path(f"/proc/{worker}/maps").read_text():
                        os.kill(worker, signal.SIGKILL)
            time.sleep(0.01)
        with judge.capture():
            torch.ones(2)
        died, after = judge.verdicts()
    assert (died.status, died.cause, after.status) == ("skip", "worker_died", "pass")
    assert "worker" in died.reason


def test_a_restarted_server_costs_no_call(tls):
    with serve(tls, "results.db", "--workers=1") as first:
        judge = Judge(first.address, tls)
        with judge.capture():
            x = torch.ones(100).exp()
    with judge.capture():
        x.log()
    with serve(tls, "results.db", "--workers=1", listen=first.address), judge:
        assert [verdict.status for verdict in judge.verdicts()] == ["pass"] * 3
