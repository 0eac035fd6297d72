"""`--self-check`: an operator without a reference is compared with itself."""

import itertools
import random

import pytest
import torch
from torch.nn import functional

import harness
import opjudge
from programs import opaque, train
from programs.faults import overridden
from test_repro import status_of, write

MODES = ["repeat", "improve_precision", "add_noise", "bit_noise", "change_value", "to_cpu"]


@pytest.fixture
def check(judge):
    def run(mode, function, *inputs):
        op = opaque.operator(function, len(inputs))
        before = len(judge.verdicts())
        with judge.capture(self_check=mode, ops="opaque::*"):
            op(*inputs)
        (verdict,) = judge.verdicts()[before:]
        return verdict

    return run


def healthy_operators(dtype):
    """Each is written in plain PyTorch, and so rounds to `dtype` at every step."""

    def normal(*shape, scale=1.0):
        return (torch.randn(shape) * scale).to(dtype)

    def layer_norm(x):
        centred = x - x.mean(-1, keepdim=True)
        return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()

    def attention(q, k, v):
        causal = torch.full((48, 48), -torch.inf, dtype=q.dtype).triu(1)
        return (q @ k.mT / 8 + causal).softmax(-1) @ v

    def cell(x, h, w):
        i, f, g, o = (x @ w).chunk(4, -1)
        return o.sigmoid() * (f.sigmoid() * h + i.sigmoid() * g.tanh()).tanh()

    def router(x, w):
        scores = (x @ w).softmax(-1)
        return scores * (scores >= scores.topk(2).values[:, 1:])

    def seeded_dropout(x):
        return x * (torch.rand(x.shape, dtype=x.dtype, generator=torch.Generator()) > 0.3)

    x = normal(96, 256)
    labels = torch.randint(256, (96,))
    return {
        "rms norm": (lambda x, w: x * x.square().mean(-1, True).rsqrt() * w, x, normal(256)),
        "layer norm": (layer_norm, x + 4),
        "mlp": (lambda x, a, b: functional.gelu(x @ a) @ b, x, normal(256, 512), normal(512, 64)),
        "square weight": (torch.mm, normal(64, 64), normal(64, 64)),
        "swiglu": (lambda a, b: a * a.sigmoid() * b, x * 3, normal(96, 256)),
        "attention": (attention, *(normal(6, 48, 64, scale=2) for _ in "qkv")),
        "softmax": (lambda x: x.softmax(-1), x * 20),
        "loss": (lambda x, y: -x.log_softmax(-1).gather(1, y[:, None]).mean(), x, labels),
        "long sum": (lambda x: x.sum(-1), normal(40, 8192)),
        "column sum": (lambda x: x.sum(0), x),
        "total": (torch.sum, x),
        "cumsum": (lambda x: x.cumsum(0), x),
        "rotary": (lambda x, a: x * a.cos() + x.roll(128, -1) * a.sin(), x, normal(256, scale=9)),
        "cell": (cell, x, normal(96, 64), normal(256, 256, scale=0.1)),
        "convolution": (functional.conv2d, normal(4, 16, 12, 12), normal(8, 16, 3, 3)),
        "quantise": (lambda x: (x * 4).round() / 4, x),
        "clip gradient": (lambda x, g: g * (x.abs() < 1), x, normal(96, 256)),
        "route": (lambda x: x.argmax(-1), x),
        "last row": (lambda x: x[-1] * 2, x),
        "mask": (lambda x: x.masked_fill(x > 1, torch.finfo(x.dtype).min), x),
        "router": (router, normal(512, 64), normal(64, 8, scale=0.1)),
        "sign": (lambda a, b: (a * 0.9 + b * 0.1).sign(), x, normal(96, 256)),
        "int8": (lambda x: (x / 0.031).round() * 0.031, x),
        "divergence": (
            lambda a, b: functional.kl_div(a.log_softmax(-1), b.softmax(-1), reduction="batchmean"),
            x,
            x + normal(96, 256, scale=0.5),
        ),
        "seeded dropout": (seeded_dropout, x),
        "identity": (torch.clone, x),
        "dropout": (lambda x: functional.dropout(x, 0.3), x),
    }


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_healthy_operators_never_fail(check, mode, dtype):
    torch.manual_seed(0)
    verdicts = {name: check(mode, *case) for name, case in healthy_operators(dtype).items()}
    assert {n: v.reason for n, v in verdicts.items() if v.status in ("fail", "warn")} == {}
    assert sum(verdict.status == "pass" for verdict in verdicts.values()) >= 14


def narrow_sum(x):
    total = torch.zeros_like(x[:, 0])
    for column in x.unbind(1):
        total += column
    return total


@pytest.mark.parametrize("mode", ["improve_precision", "to_cpu"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrow_accumulator_is_found(check, mode, dtype):
    torch.manual_seed(0)
    verdict = check(mode, narrow_sum, torch.randn(64, 2048).to(dtype))
    assert (verdict.status, verdict.cause) == ("fail", "self_check")


def racy(function, every=2):
    """Loses one update in some of its runs."""
    runs = itertools.count(1)

    def kernel(x):
        result = function(x)
        if next(runs) % every == 0:
            result.view(-1)[5] = 0
        return result

    return kernel


def test_a_race_is_found_and_has_a_reproducer():
    op = opaque.operator(racy(torch.cos), 1)
    with opjudge.Judge(db="opjudge.db") as judge, judge.capture(self_check="repeat", ops="op*"):
        op(torch.rand(10_000))
    (verdict,) = judge.verdicts()
    assert "against a second run on the same inputs, element [5] is" in verdict.reason
    assert status_of(write(verdict.id)) == 1


def test_a_race_that_spares_the_first_run_of_a_known_operator_is_found(judge):
    x = torch.rand(100)
    kernel = racy(lambda x: torch.tanh(x, out=torch.empty_like(x)))
    with overridden("tanh", kernel), judge.capture(self_check="repeat"):
        x.tanh()
    assert "in a second run" in judge.verdicts()[-1].reason


def test_another_order_of_summation_is_only_a_warning(check):
    chance = random.Random(0)

    def shuffled_sum(x):
        return narrow_sum(x[:, chance.sample(range(256), 256)])

    assert check("repeat", shuffled_sum, torch.randn(64, 256)).status == "warn"


@pytest.mark.parametrize("mode", ["add_noise", "bit_noise"])
def test_noise_finds_an_unstable_formula(check, mode):
    torch.manual_seed(0)
    x = torch.randn(256, 64)
    assert check(mode, lambda x: x.var(-1), x + 300).status == "pass"
    naive = check(mode, lambda x: x.square().mean(-1) - x.mean(-1).square(), x + 300)
    assert naive.status == "fail"


def test_swapping_finds_a_last_row_that_is_wrong(check):
    def short_tile(x):
        return torch.cat([x[:-1].sin(), x[-1:]])

    assert check("change_value", short_tile, torch.randn(9, 16)).status == "fail"
    assert check("change_value", lambda x: x.cumsum(0), torch.randn(9, 16)).status == "skip"


def test_a_rerun_that_raises_is_a_skip_that_says_why(check):
    def half_only(x):
        if x.dtype != torch.float16:
            raise TypeError("this kernel takes float16 alone")
        return x + 1

    verdict = check("improve_precision", half_only, torch.ones(4).half())
    assert (verdict.status, "takes float16 alone" in verdict.reason) == ("skip", True)


@pytest.mark.parametrize("mode", MODES)
def test_training_stays_the_same_bit_for_bit(judge, mode):
    buffer = torch.empty(8, 8)
    noisy = opaque.operator(lambda x: x + torch.randn_like(x), 1)
    decay = opaque.operator(lambda x, y: (x.mul_(0.5).add_(y), None)[1], 2, mutates=True)
    buffered = opaque.operator(lambda x: buffer.copy_(x.sin()), 1)

    def digest():
        model, step = train.build("convnet")
        state = torch.zeros(8, 8)
        for _ in range(2):
            step()
            decay(state, buffered(noisy(state)))
        return train.digest([*model.state_dict().values(), state, torch.get_rng_state()])

    before = len(judge.verdicts())
    with judge.capture(self_check=mode, ops="*"):
        checked = digest()
    assert checked == digest()
    assert [v for v in judge.verdicts()[before:] if v.status in ("fail", "warn")] == []


def test_fix_takes_the_precise_rerun_where_there_is_no_reference(judge):
    x = torch.ones(4, 1024, dtype=torch.bfloat16)
    op = opaque.operator(narrow_sum, 1)
    with judge.capture(self_check="improve_precision", fix="opaque::*", ops="opaque::*"):
        fixed = op(x)
    assert (op(x).tolist(), fixed.tolist()) == ([256] * 4, [1024] * 4)


def test_arguments_that_overlap_are_no_race(judge):
    op = opaque.operator(lambda out, x: (out.copy_(x * 2).add_(x), None)[1], 2, mutates=True)
    x = torch.ones(8)
    with judge.capture(self_check="repeat", ops="opaque::*"):
        op(x.view(2, 4), x.view(2, 4))
    assert "memory that its arguments share" in judge.verdicts()[-1].reason


def test_a_races_script_has_autocast_and_the_same_random_numbers_twice():
    def healthy(x):
        return (x + torch.rand_like(x)) @ x

    kernels = [racy(healthy)]
    op = opaque.operator(
        lambda x: (kernels[0] if torch.is_autocast_enabled("cpu") else healthy)(x), 1
    )
    with (
        opjudge.Judge(db="opjudge.db") as judge,
        judge.capture(self_check="repeat", ops="op*"),
        torch.autocast("cpu"),
    ):
        op(torch.rand(8, 8))
    script = write(judge.verdicts()[0].id)
    assert status_of(script) == 1
    kernels[0] = healthy
    assert status_of(script) == 0


def test_a_recording_holds_the_reruns():
    job = f"import sys; sys.path.append({str(harness.PROGRAMS)!r}); import opaque, torch\n"
    job += "opaque.operator(lambda x: x.add(next(runs)), 1)(torch.ones(3))"
    job = harness.python("runs = iter(range(9))\n" + job)
    assert (
        harness.opjudge("run", "--record=calls", "--self-check=repeat", "--", *job).returncode == 0
    )
    done = harness.opjudge("submit", "calls")
    assert (done.returncode, "opaque::op0 (float32, self check)" in done.stderr) == (1, True)
    assert "give repeat, " in harness.opjudge("run", "--self-check=again", "--", *job).stderr
