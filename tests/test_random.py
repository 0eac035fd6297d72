"""Random operators are judged by what must hold of their draws."""

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from programs import faults

aten = torch.ops.aten
FLOATS = [torch.float32, torch.bfloat16, torch.float16, torch.float64]


def statuses(verdicts, op):
    return [verdict.status for verdict in verdicts if verdict.op.startswith(f"aten::{op}")]


def draw_everything(size, dtype):
    x = torch.empty(size, dtype=dtype)
    x.uniform_(), x.uniform_(-0.03, 0.03), x.uniform_(100, 101), x.uniform_(2, 2)
    x.normal_(), x.normal_(50, 0.1), x.normal_(0, 1e-6), x.normal_(3, 0)
    x.log_normal_(), x.exponential_(3), x.cauchy_(1, 2), x.geometric_(0.05)
    x.random_(), x.random_(-5, 5), x.random_(1 << 8)
    for p in (0, 1e-4, 0.1, 0.5, 1):
        x.bernoulli_(p)
        torch.native_dropout(torch.randn_like(x), p, True)
    weights = torch.rand_like(x)
    weights.bernoulli(), (weights > 0.5).to(dtype).bernoulli(), torch.poisson(weights * 20)
    torch.normal(weights * 10, weights), torch.normal(weights, 2.0)
    torch.multinomial(weights + 0.01, 100, True), torch.multinomial(weights + 0.01, 1)
    functional.rrelu(torch.randn(size), training=True), functional.rrelu(torch.randn(size))
    wide = weights.float() + 0.01
    torch._standard_gamma(wide * 3), torch._sample_dirichlet(wide.expand(3, size).t())
    torch.binomial((wide * 50).floor(), wide.clamp_max(1))
    torch.randperm(size), torch.randint(-3, 1 << 31, (size,)), torch.randn(size, dtype=torch.cfloat)
    for integer in (torch.int64, torch.uint8, torch.bool):
        torch.empty(size, dtype=integer).random_()


@pytest.mark.parametrize("size", [1, 7, 1000, 300_000])
@pytest.mark.parametrize("dtype", FLOATS)
def test_healthy_draws_pass(size, dtype, captured):
    verdicts = captured(lambda: draw_everything(size, dtype))
    assert [(v.op, v.reason) for v in verdicts if v.status != "pass"] == []


def last_row_zero(x):
    x[-1] = 0
    return x


SHAPE = (512, 256)
X = torch.zeros(SHAPE)
FAULTY_DRAWS = {
    "uniform past its end": (
        aten.uniform_.default,
        (X, 0.0, 1.0),
        lambda: torch.rand(SHAPE) * 1.001,
    ),
    "uniform on half": (aten.uniform_.default, (X, -1.0, 1.0), lambda: torch.rand(SHAPE)),
    "uniform unwritten": (aten.uniform_.default, (X[:4, :6:2],), lambda: X[:4, :3]),
    "uniform with a tail": (aten.rand.default, (SHAPE,), lambda: last_row_zero(torch.rand(SHAPE))),
    "normal too wide": (aten.randn.default, (SHAPE,), lambda: torch.randn(SHAPE) * 1.03),
    "normal shifted": (aten.randn.default, (SHAPE,), lambda: torch.randn(SHAPE) + 0.04),
    "normal but uniform": (
        aten.randn.default,
        (SHAPE,),
        lambda: (torch.rand(SHAPE) - 0.5) * 12**0.5,
    ),
    "normal with NaN": (
        aten.randn.default,
        (SHAPE,),
        lambda: torch.randn(SHAPE).add(4).sqrt() ** 2 - 4,
    ),
    "halves share a seed": (
        aten.randn.default,
        (SHAPE,),
        lambda: torch.randn(256, 256).repeat(2, 1),
    ),
    "bernoulli off": (aten.bernoulli_.float, (X, 0.9), lambda: torch.empty(SHAPE).bernoulli_(0.89)),
    "randint with its end": (aten.randint.default, (10, SHAPE), lambda: torch.randint(11, SHAPE)),
    "randint without 9": (aten.randint.default, (10, SHAPE), lambda: torch.randint(9, SHAPE)),
    "exponential by scale": (
        aten.exponential_.default,
        (X, 2.0),
        lambda: X.clone().exponential_(0.5),
    ),
    "randperm sorted": (aten.randperm.default, (500,), lambda: torch.arange(500)),
    "randperm with repeats": (aten.randperm.default, (500,), lambda: torch.randint(500, (500,))),
    "multinomial greedy": (
        aten.multinomial.default,
        (torch.tensor([0.3, 0.7]).repeat(500, 1), 1),
        lambda: torch.ones(500, 1, dtype=torch.int64),
    ),
    "multinomial impossible": (
        aten.multinomial.default,
        (torch.tensor([0.5, 0, 0.5]), 1),
        lambda: torch.tensor([1]),
    ),
    "dirichlet with NaN": (
        aten._sample_dirichlet.default,
        (torch.ones(1, 2),),
        lambda: torch.tensor([[0.5, torch.nan]]),
    ),
    "wrong dtype": (aten.rand.default, (SHAPE,), lambda: torch.rand(SHAPE).half()),
}


@pytest.mark.parametrize("fault", FAULTY_DRAWS)
def test_faulty_draws_fail(fault, judge):
    op, args, draw = FAULTY_DRAWS[fault]
    assert judge.check(op, args, {}, draw()).status == "fail"


def test_draws_from_another_seed_pass_and_unwritten_ones_fail(judge):
    before = torch.rand(SHAPE)
    other = torch.Generator().manual_seed(7)
    flips = torch.empty(SHAPE).bernoulli_(0.3, generator=other)
    assert judge.check(aten.bernoulli_.float, (before, 0.3), {}, flips).status == "pass"
    assert judge.check(aten.uniform_.default, (before,), {}, before).status == "fail"


def packed(mask):
    bits = functional.pad(mask.flatten().byte(), (0, -mask.numel() % 128)).view(-1, 8)
    return (bits << torch.arange(8)).sum(1).byte()


@pytest.mark.parametrize("store", [torch.clone, packed])
def test_dropout_must_agree_with_its_mask(store, judge):
    x = torch.randn(100, 33)
    mask = torch.rand_like(x) < 0.8

    def status(output, mask):
        return judge.check(
            aten.native_dropout.default, (x, 0.2, True), {}, (output, store(mask))
        ).status

    assert status(x * mask / 0.8, mask) == "pass"
    assert status(x * mask, mask) == "fail"
    assert status(x * mask / 0.8, mask.roll(1)) == "fail"
    assert status(x * ~mask / 0.8, ~mask) == "fail"


def test_uniform_that_leaves_a_strided_view_unwritten_fails(captured):
    def kernel(self, low=0.0, high=1.0, *, generator=None):
        self.contiguous().bernoulli_()
        return self

    x = torch.zeros(16, 16)
    with faults.overridden("uniform_", kernel):
        assert statuses(captured(x[:, ::2].uniform_), "uniform_") == ["fail"]


@pytest.mark.parametrize("advances", [False, True])
def test_the_same_draw_twice_fails(advances, captured):
    numbers = torch.randn(64 + advances)

    def kernel(self, mean=0.0, std=1.0, *, generator=None):
        if advances:
            torch.rand(1)
        return self.copy_(numbers)

    with faults.overridden("normal_", kernel):
        verdicts = captured(lambda: [torch.zeros_like(numbers).normal_() for _ in range(2)])
    first, second = (verdict for verdict in verdicts if verdict.op == "aten::normal_")
    assert (first.status, second.cause) == ("pass", "repeated_draw")
    assert ("state differed" if advances else "did not advance") in second.reason


@pytest.mark.parametrize("reentrant", [False, True])
def test_reseeding_and_checkpointing_repeat_draws_rightly(reentrant, captured):
    x = torch.randn(64, 64, requires_grad=True)

    def repeat():
        again = torch.empty(256)
        for _ in range(2):
            torch.manual_seed(1)
            again.normal_()
            torch.rand(256, generator=torch.Generator().manual_seed(2))
        checkpoint(
            lambda x: functional.dropout(x).exp(), x, use_reentrant=reentrant
        ).sum().backward()

    verdicts = captured(repeat)
    assert statuses(verdicts, "bernoulli") == ["pass", "pass"]
    assert {verdict.status for verdict in verdicts} == {"pass"}


def test_states_that_differ_in_nothing_that_counts_repeat_draws_rightly(captured):
    def repeat():
        for cached in (1, 2):
            torch.manual_seed(0)
            torch.randn(cached)
            torch.rand(64)
        for seed in (1, 1 + 2**32):
            torch.rand(64, generator=torch.Generator().manual_seed(seed))

    assert {verdict.status for verdict in captured(repeat)} == {"pass"}
