"""What the tests of certificates share. Their authority is the folder `tls`."""

import contextlib

import torch

import harness
from harness import eventually, opjudge


def certs(*words, tls="tls"):
    done = opjudge("certs", *words, *([] if words[0] == "init" else ["--tls", tls]))
    assert done.returncode == 0, done.stderr
    return done.stdout


def logged(server, *words):
    return sum(all(word in line for word in words) for line in server.log)


@contextlib.contextmanager
def serve(tls="tls", *flags):
    with harness.serve(tls, "results.db", "--workers=1", *flags) as server:
        yield server


@contextlib.contextmanager
def noticed(server, *words):
    """Waits, after the block, for one more such line in the log."""
    before = logged(server, *words)
    yield
    eventually(lambda: logged(server, *words) > before)


def passes(judge):
    x = torch.ones(2)
    return judge.check("aten::neg", (x,), {}, -x).status == "pass"


def refusal(done):
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "; " in line
    return line


def stored_runs():
    return [line.split()[0] for line in opjudge("runs", "--db=results.db").stdout.splitlines()[1:]]
