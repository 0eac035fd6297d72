"""Where NaN or infinity first appears, and whose doing that is."""

import json
import random

import pytest
import torch
from torch import nn

import harness
import opjudge
from programs.faults import overridden

ONE = torch.ones(8, 8)
MASK = ONE.triu(1).bool()
INFINITE_MASK = torch.zeros(8, 8).masked_fill(MASK, -torch.inf).half()


@pytest.fixture(params=[False, True], ids=["every call", "overflow only"])
def overflow_of(request):
    def report(work, **filters):
        with (
            opjudge.Judge(db="opjudge.db") as judge,
            judge.capture(overflow_only=request.param, **filters),
        ):
            work()
        return json.loads(harness.opjudge("report", "--format=json").stdout)["overflows"]

    return report


@torch.library.custom_op("overflow_test::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() + float("inf"))


@pytest.mark.parametrize(
    ("op", "kind", "work"),
    [
        ("aten::mm", "out_of_range", lambda: (ONE.half() * 200) @ (ONE.half() * 200)),
        ("aten::_to_copy", "out_of_range", lambda: (ONE * 1e5).half()),
        ("aten::mul_.Tensor", "out_of_range", lambda: (ONE * 1e30).mul_(ONE * -1e30)),
        ("aten::_to_copy", "out_of_range", lambda: (ONE * -1e5).half()),
        (
            "aten::addmm",
            "out_of_range",
            lambda: torch.addmm(INFINITE_MASK, ONE.half() * 200, ONE.half() * 200),
        ),
        ("aten::log", "undefined", lambda: (ONE - 1).log()),
        ("aten::_softmax", "masked", lambda: ONE.masked_fill(ONE > 0, -torch.inf).softmax(0)),
        ("overflow_test::opaque", "unjudged", lambda: opaque(ONE)),
    ],
)
def test_the_first_call_is_named_and_not_those_that_pass_it_on(overflow_of, op, kind, work):
    [first] = overflow_of(lambda: (work() * 2).sum().tanh())
    assert (first["op"], first["kind"], first["count"]) == (op, kind, 1)
    assert first["source"].startswith(__file__)


def test_a_kernel_that_overflows_alone_is_blamed(overflow_of):
    def naive_tanh(x):
        return (x.exp() - (-x).exp()) / (x.exp() + (-x).exp())

    with overridden("tanh", naive_tanh):
        [first] = overflow_of(lambda: (ONE * 100).tanh().sum())
    assert (first["op"], first["kind"]) == ("aten::tanh", "kernel")


def test_a_harmless_infinity_hides_no_later_one(overflow_of):
    r = torch.arange(4.0)
    found = overflow_of(lambda: (torch.where(r < 2, r, r.log()) * 100).exp())
    assert [first["op"] for first in found] == ["aten::log", "aten::exp"]


def test_masks_and_garbage_that_is_overwritten_are_no_findings(overflow_of):
    def attend():
        lowest = torch.finfo(torch.float16).min
        for mask in [
            torch.zeros(8, 8).masked_fill(MASK, -torch.inf),
            torch.full((8, 8), -torch.inf).triu(1),
            torch.where(MASK, -torch.inf, 0.0),
            (MASK * -1e9).half(),
            ONE.tril().log(),
            MASK.half() * lowest + MASK.half() * lowest,
        ]:
            (ONE.to(mask.dtype) * -100 + mask).softmax(-1)
            query = ONE.to(mask.dtype)[None, None]
            nn.functional.scaled_dot_product_attention(query, query, query, mask)
        torch.full((8, 8), torch.nan).copy_(ONE)

    assert overflow_of(attend) == []


def scaled_training(loss_of):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**22, backoff_factor=1 / 16)
    for _ in range(4):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = loss_of(model(ONE).float())
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() < 2.0**22


def test_a_loss_scalers_probing_is_no_finding(overflow_of):
    assert overflow_of(lambda: scaled_training(torch.mean)) == []
    assert overflow_of(lambda: scaled_training(torch.mean), phase="backward") == []


def test_a_gradient_that_no_scale_can_save_is_one(overflow_of):
    first, *_ = overflow_of(lambda: scaled_training(lambda y: (y - y.detach()).sqrt().sum()))
    assert (first["phase"], first["kind"]) == ("backward", "undefined")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_one_value_is_found_wherever_it_lies(judge, dtype):
    chance = random.Random(0)
    before = len(judge.verdicts())
    inputs = [torch.full([chance.randrange(1, 300)], 2.0, dtype=dtype) for _ in range(40)]
    for x in inputs[::2]:
        x[chance.randrange(len(x))] = chance.choice([0.0, -1.0])
    for x in inputs[1::2]:
        x[chance.randrange(len(x))] = torch.finfo(dtype).max
    with judge.capture(overflow_only=True):
        for x in inputs:
            x.log(), x.abs()
    assert [(v.outputs[0].shape, v.overflow) for v in judge.verdicts()[before:]] == [
        ([len(x)], "undefined") for x in inputs[::2]
    ]


def test_the_command_names_the_rank_and_replays_no_finite_call():
    job = (
        "import os, torch; x = torch.ones(4).half() * 100; (x ** (2 + int(os.environ['RANK']))) + 1"
    )
    ranks = [f'RANK={rank} python -c "{job}"' for rank in (0, 1)]
    finite = harness.run(["sh", "-c", ranks[0]], "--overflow-only")
    assert (finite.status, finite.verdicts) == (0, [])
    assert "5 checked for overflow only" in finite.stderr

    result = harness.run(["sh", "-c", "; ".join(ranks)], "--overflow-only")
    assert [(v["rank"], v["overflow"]) for v in result.verdicts] == [(1, "out_of_range")]
    assert "first appeared in aten::pow.Tensor_Scalar (float16, forward) in step 0 on rank 1" in (
        result.stderr
    )
    assert "the model's doing" in result.stderr
