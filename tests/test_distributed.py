"""Two ranks on gloo."""

import functools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PROGRAMS, line_of, opjudge, program, run

TANH = line_of(PROGRAMS / "small_model.py", "torch.tanh(")


def torchrun(strategy):
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous]
    return [*launcher, str(PROGRAMS / "distributed.py"), strategy]


@functools.cache
def plain_output(strategy):
    return subprocess.check_output(torchrun(strategy), text=True)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """As torchrun does, so that every launcher sums in the same order."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def report(*words):
    return json.loads(opjudge("report", *words, "--format", "json").stdout)


def assert_only_rank_1_is_blamed(verdicts):
    fields = ("rank", "step", "op", "phase", "module", "source")
    assert [tuple(v[field] for field in fields) for v in verdicts if v["status"] == "fail"] == [
        (1, 2, "aten::tanh", "forward", "blocks.1", TANH),
        (1, 2, "aten::tanh_backward", "backward", "blocks.1", TANH),
    ]
    assert {v["op"] for v in verdicts if v["status"] == "skip"} <= {"aten::uniform_"}
    passed = {(v["rank"], v["step"], v["phase"]) for v in verdicts if v["status"] == "pass"}
    assert passed >= {
        (rank, step, phase)
        for rank in range(2)
        for step in range(3)
        for phase in ("forward", "backward", "optimizer")
    }
    for rank in range(2):
        assert [v["module"] for v in verdicts if (v["rank"], v["op"]) == (rank, "aten::addmm")] == [
            f"blocks.{index}.linear" for index in range(3)
        ] * 3


@pytest.mark.parametrize("strategy", ["ddp", "fsdp2"])
def test_torchrun(strategy):
    result = run(torchrun(strategy))

    assert result.status == 1, result.stderr
    assert_only_rank_1_is_blamed(result.verdicts)
    assert result.stdout == plain_output(strategy)
    unchecked = report()["unchecked"]
    assert [(entry["kind"], entry["what"]) for entry in unchecked] == [
        ("not_visible", "collectives")
    ]


def test_spawned_ranks_need_no_rank_variable(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    result = run(program("distributed.py", "ddp", "spawn"))

    assert result.status == 1, result.stderr
    assert_only_rank_1_is_blamed(result.verdicts)
    assert result.stdout == plain_output("ddp")


def test_two_hosts_with_one_run_id_form_one_run(server):
    def host(rank):
        command = program("distributed.py", "ddp", rank)
        return opjudge("run", *server.flags, "--run-id", "two-hosts", "--", *command)

    with ThreadPoolExecutor() as pool:
        healthy, faulty = pool.map(host, range(2))

    assert (healthy.returncode, faulty.returncode) == (0, 1), healthy.stderr + faulty.stderr
    assert healthy.stdout == plain_output("ddp")
    assert_only_rank_1_is_blamed(report("two-hosts", "--db", server.db)["verdicts"])
    assert opjudge("runs", "--db", server.db).stdout.count("two-hosts") == 1
