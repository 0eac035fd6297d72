"""Choosing what to check."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import opjudge
from harness import program, run
from programs import faults


def train(steps=4, after_step=lambda: None):
    model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 4), nn.Tanh()))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.1 / (step + 1)
        optimizer.zero_grad()
        model(torch.ones(2, 4)).sum().backward()
        optimizer.step()
        after_step()


def judged(**filters):
    with opjudge.Judge() as judge, judge.capture(**filters):
        train()
    return judge


def key(verdict):
    return verdict.step, verdict.phase, verdict.op, verdict.module


@pytest.fixture(scope="module")
def everything():
    return judged().verdicts()


@pytest.mark.parametrize(
    ("filters", "keeps"),
    [
        ({"steps": "0,2-3"}, lambda v: v.step != 1),
        ({"steps": range(1, 3)}, lambda v: v.step in (1, 2)),
        ({"steps": "2-", "ranks": 0}, lambda v: v.step >= 2),
        (
            {"ops": ["aten::tanh*", "add_", "aten::tanh.default"]},
            lambda v: "tanh" in v.op or "add_." in v.op,
        ),
        ({"exclude_ops": "mm,addmm"}, lambda v: not v.op.endswith("mm")),
        ({"modules": "1"}, lambda v: v.module.startswith("1.")),
        ({"modules": "1", "exclude_modules": "*.0"}, lambda v: v.module == "1.1"),
        ({"phase": ["backward", "optimizer"]}, lambda v: v.phase != "forward"),
    ],
)
def test_filters_keep_what_they_say_and_count_the_rest(filters, keeps, everything):
    judge = judged(**filters)
    kept = judge.verdicts()
    assert [key(v) for v in kept] == [key(v) for v in everything if keeps(v)]
    if "steps" in filters:
        others = len({v.step for v in everything if not keeps(v)})
        assert [(item.kind, item.count) for item in judge.unchecked()] == [("region", others)]
        return
    assert {item.kind for item in judge.unchecked()} == {"filtered"}
    assert len(kept) + sum(item.count for item in judge.unchecked()) == len(everything)


def test_a_sample_takes_the_first_calls_of_each_signature():
    x = torch.ones(4, 4)
    with opjudge.Judge() as judge:
        for scale in (0.5, 0.25, 0.125):
            with judge.capture(sample=2):
                (x * scale, x.t() * scale, x[:2] * scale, x.sum(0), x.sum(1))
    assert len(judge.verdicts()) == 10
    assert judge.unchecked() == [opjudge.Unchecked("filtered", "--sample 2", 5)]


def test_marks_take_over_from_the_optimizer():
    with opjudge.Judge() as judge, judge.capture(ops="tanh"):
        for _ in range(3):
            torch.ones(1).tanh()
            opjudge.mark_step()
        train(steps=2)
    assert [verdict.step for verdict in judge.verdicts()] == [0, 1, 2, 3, 3]


@pytest.mark.parametrize(
    ("filters", "named"),
    [
        ({"steps": "9"}, "--steps 9"),
        ({"ops": "tanh,tnah"}, "--ops tnah;"),
        ({"exclude_modules": "decoder"}, "--exclude-modules decoder"),
    ],
)
def test_a_filter_that_matches_nothing_is_named(filters, named):
    with pytest.raises(opjudge.Error, match=f"no call matched {named}"):
        judged(**filters)


@pytest.mark.parametrize(
    "filters", [{"steps": "3-1"}, {"ranks": "x"}, {"ops": []}, {"phase": "back"}, {"sample": 0}]
)
def test_a_malformed_filter_is_refused(judge, filters):
    with pytest.raises(ValueError, match=f"--{next(iter(filters))}"), judge.capture(**filters):
        pass


def test_fail_fast_interrupts_the_block(judge):
    steps = []

    def pause():
        steps.append(time.sleep(0.01))

    with (
        faults.faulty_tanh(),
        pytest.raises(opjudge.CallFailed, match=r"aten::tanh at 1\.1"),
        judge.capture(fail_fast=True),
    ):
        train(steps=5000, after_step=pause)
    assert len(steps) < 5000
    with judge.capture(fail_fast=True):
        train(steps=1)


def test_fail_fast_may_strike_as_the_block_ends(judge):
    x = torch.ones(2)

    def block():
        with judge.capture(fail_fast=True):
            x.tanh()
            judge.wait()
            x + x  # Python heeds an interruption after a function's call, but not after this.

    with faults.faulty_tanh(), pytest.raises(opjudge.CallFailed, match="aten::tanh"):
        block()
    before = len(judge.verdicts())
    x.neg()
    assert len(judge.verdicts()) == before


def test_fail_fast_stays_in_its_thread(judge):
    x = torch.ones(2)

    def block():
        with judge.capture(fail_fast=True, ops="tanh"):
            x.tanh()
            judge.wait()
            (lambda: x.tanh())()  # New code makes capture run Python of its own.

    with faults.faulty_tanh(), ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(block).exception(), opjudge.CallFailed)


def test_run_takes_the_same_filters():
    flags = ["--steps", "1", "--steps=3", "--ops", "tanh*", "--phase", "backward"]
    result = run(program("selectable.py"), *flags)
    assert result.status == 0
    assert [(v["step"], v["op"]) for v in result.verdicts] == [
        (1, "aten::tanh_backward"),
        (3, "aten::tanh_backward"),
    ]
    assert re.search(r"Left out: .*--steps 1,3 \(2 steps\)", result.stderr)
    assert " calls; 2 steps left out" in result.stderr


def test_run_names_a_filter_that_matched_nothing():
    result = run(program("selectable.py"), "--modules", "1,encoder")
    assert result.status == 2
    assert "no call matched --modules encoder;" in result.stderr


def test_run_refuses_a_malformed_filter_before_it_starts():
    result = run(program("selectable.py"), "--steps", "one")
    assert (result.status, result.stdout) == (2, "")
    assert "--steps cannot be 'one'" in result.stderr


def test_run_fail_fast_ends_the_command():
    result = run(program("selectable.py", "faulty"), "--fail-fast")
    assert (result.status, result.stdout) == (1, "")
    assert result.having("fail")[0]["op"] == "aten::tanh"
