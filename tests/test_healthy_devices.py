"""Emulations of honest devices at real sizes, each beside a faulty twin."""

import math

import pytest
import torch

import opjudge
from harness import serve

aten = torch.ops.aten
HALVES = [torch.bfloat16, torch.float16]
FLOATS = [torch.float32, *HALVES]


def add_up(terms, accumulator):
    """Adds along the first dimension, one term after another."""
    total = torch.zeros(terms.shape[1:], dtype=accumulator)
    for term in terms:
        total.add_(term)
    return total


def truncate(wide, dtype):
    rounded = wide.to(dtype)
    inward = rounded.nextafter(torch.zeros_like(rounded))
    return rounded.where(rounded.abs() <= wide.abs(), inward)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("lanes", [1, 32, 256])
@pytest.mark.parametrize("draw", [torch.rand, torch.randn])
def test_sequential_and_blocked_sums(tell_apart, dtype, lanes, draw):
    x = draw(16384, 64).to(dtype)
    right, wrong = (
        add_up(add_up(x.view(-1, lanes, 64), accumulator), accumulator).to(dtype)
        for accumulator in (torch.float32, torch.float16 if dtype == torch.float32 else dtype)
    )
    tell_apart(aten.sum.dim_IntList, (x, [0]), right, wrong)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("splits", [4, 64])
def test_split_k_product(tell_apart, dtype, splits):
    a, b = torch.randn(64, 16384).to(dtype), torch.randn(16384, 64).to(dtype)
    parts = a.float().view(64, splits, -1).transpose(0, 1) @ b.float().view(splits, -1, 64)
    right = add_up(parts, torch.float32)
    last_term = a[:, -1:].float() * b[-1:].float()
    tell_apart(aten.mm.default, (a, b), right.to(dtype), (right - last_term).to(dtype))


def test_sequential_product_with_rows_of_every_size(tell_apart):
    a, b = torch.randn(64, 4096) * torch.logspace(-6, 6, 64)[:, None], torch.randn(4096, 32)
    right = add_up(a.t()[:, :, None] * b[:, None], torch.float32)
    wrong = right.clone()
    wrong[3] = 0
    tell_apart(aten.mm.default, (a, b), right, wrong)


@pytest.mark.parametrize("dtype", HALVES)
def test_product_rounds_and_does_not_truncate(tell_apart, dtype):
    a, b = torch.randn(2, 256, 256).to(dtype)
    wide = a.float() @ b.float()
    (verdict,) = tell_apart(aten.mm.default, (a, b), wide.to(dtype), truncate(wide, dtype))
    assert "toward zero" in verdict.reason


def test_fused_multiply_add(tell_apart):
    a, b = torch.randn(2, 1 << 16)
    # All that is left is the product's rounding error, which only a fused kernel sees.
    c = -(a * b)
    fused = (c.double() + a.double() * b.double()).float()
    tell_apart(aten.addcmul.default, (c, a, b), fused, c + a.half().float() * b)
    tell_apart(aten.addcmul.default, (c, a, b), torch.zeros_like(c), c)


# The largest errors of CUDA's functions in single precision.
ULPS = {"exp": 2, "log": 1, "sin": 2, "tan": 4, "tanh": 2, "sinh": 3, "erf": 2, "erfc": 4}
ULPS |= {"rsqrt": 2, "log1p": 1, "expm1": 1, "atan": 2, "asinh": 3}


@pytest.mark.parametrize(("name", "ulps"), ULPS.items())
def test_math_function_within_its_documented_bound(tell_apart, name, ulps):
    op, x = getattr(aten, name).default, torch.rand(1 << 16) * 4 + 0.01
    bits = op(x.double()).float().view(torch.int32)
    off = torch.randint(-ulps, ulps + 1, x.shape, dtype=torch.int32)
    right, wrong = (bits + off).view(torch.float32), op(x.double()).half().float()
    tell_apart(op, (x,), right, wrong)


@pytest.mark.parametrize("dtype", FLOATS)
def test_atomics_in_any_order(tell_apart, dtype):
    x, source = torch.zeros(64, 32, dtype=dtype), torch.randn(16384, 32).to(dtype)
    index = torch.arange(16384) % 64
    terms = source.view(-1, 64, 32)[torch.randperm(256)]
    right, racing = add_up(terms, dtype), add_up(terms[::2], dtype)
    tell_apart(aten.index_add.default, (x, 0, index, source), right, racing)


def flash_attention(q, k, v, rescales):
    peak = torch.full((*q.shape[:-1], 1), -math.inf)
    total, out = torch.zeros_like(peak), torch.zeros(q.shape)
    for keys, values in zip(k.split(128, -2), v.split(128, -2), strict=True):
        scores = q.float() @ keys.float().mT / math.sqrt(q.shape[-1])
        earlier, peak = peak, peak.maximum(scores.amax(-1, keepdim=True))
        weights, decay = (scores - peak).exp(), (earlier - peak).exp()
        total = total * decay + weights.sum(-1, keepdim=True)
        out = out * (decay if rescales else 1) + weights.to(q.dtype).float() @ values.float()
    return (out / total).to(q.dtype), (peak + total.log()).squeeze(-1)


@pytest.mark.parametrize("dtype", FLOATS)
def test_flash_attention_with_rounded_probabilities(tell_apart, dtype):
    q, k, v = torch.randn(3, 1, 2, 512, 64).to(dtype)
    right, wrong = (flash_attention(q, k, v, rescales) for rescales in (True, False))
    tell_apart(aten._scaled_dot_product_flash_attention_for_cpu.default, (q, k, v), right, wrong)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_through_exp2_and_a_reciprocal(tell_apart, dtype):
    x = (3 * torch.randn(16, 16384)).to(dtype)
    powers = ((x.float() - x.amax(1, keepdim=True)) * math.log2(math.e)).exp2()
    right, wrong = (
        (powers * add_up(add_up(powers.t().view(-1, 32, 16), kind), kind).float()[:, None] ** -1)
        for kind in (torch.float32, torch.bfloat16)
    )
    tell_apart(aten._softmax.default, (x, 1, False), right.to(dtype), wrong.to(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_log_softmax_beside_masks(tell_apart, dtype):
    x = (torch.randn(64, 512) + torch.full((64, 512), -1e4).triu(1)).to(dtype)
    right = x.float() - x.float().logsumexp(1, keepdim=True)
    tell_apart(aten._log_softmax.default, (x, 1, False), right.to(dtype), (right - 0.1).to(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_pass_layer_norm_with_float32_statistics(tell_apart, dtype):
    x = (0.02 * torch.randn(64, 4096) + 0.01).to(dtype)
    weight, bias = torch.randn(2, 4096).to(dtype)
    mean = x.float().mean(1, keepdim=True)
    variance = x.float().square().mean(1, keepdim=True) - mean.square()
    right, misplaced_epsilon = (
        (((x * rstd - mean * rstd) * weight + bias).to(dtype), mean, rstd)
        for rstd in ((variance + 1e-5).rsqrt(), 1 / (variance.sqrt() + 1e-5))
    )
    args = x, [4096], weight, bias, 1e-5
    tell_apart(aten.native_layer_norm.default, args, right, misplaced_epsilon)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_lstm_backward_is_judged_without_its_workspace(tell_apart):
    weights = [weight.detach() for weight in torch.nn.LSTM(32, 48).parameters()]
    inputs = torch.randn(20, 8, 32), *weights, *torch.randn(2, 8, 48)
    *outputs, workspace = aten.mkldnn_rnn_layer(
        *inputs, False, [], 2, 48, 1, True, False, False, True
    )
    options = False, 2, 48, 1, True, True, False, [], False
    args = *inputs, *outputs, *map(torch.randn_like, outputs), *options
    op = aten.mkldnn_rnn_layer_backward.default
    right = op(*args, workspace)
    tell_apart(op, (*args, workspace[:0]), right, (right[0] * 1.01, *right[1:]))


def test_softmax_from_half_to_float(tell_apart):
    x = torch.randn(8, 1000).half()
    right = x.float().softmax(1)
    tell_apart(aten._softmax.default, (x, 1, True), right, right.half().float())


@pytest.mark.parametrize("dtype", FLOATS)
def test_division_by_a_scalar_through_its_reciprocal(tell_apart, dtype):
    x = torch.randn(1 << 16).to(dtype)
    right, wrong = ((x.float() * factor).to(dtype) for factor in (1 / 7, 0.14))
    tell_apart(aten.div.Scalar, (x, 7), right, wrong)


def test_batch_norm_may_save_statistics_outside_training(tell_apart):
    x, mean, variance = torch.randn(32, 8), torch.randn(8), torch.rand(8) + 0.5
    rstd = (variance + 1e-5).rsqrt()
    right, wrong = ((x - mean) * rstd, mean, rstd), (x * rstd - mean, mean, rstd)
    args = x, None, None, mean, variance, False, 0.1, 1e-5
    tell_apart(aten.native_batch_norm.default, args, right, wrong)


def test_a_scaled_term_may_be_rounded_before_it_is_added(tell_apart):
    x, y = torch.randn(2, 4096).bfloat16()
    tell_apart(aten.add.Tensor, (x, y), x + y * 0.75, x + y * 0.78, alpha=0.75)


def test_the_cpus_plain_kernels_pass_against_a_server_with_other_threads(tls):
    x = torch.randn(32, 8, 12, 12, generator=torch.Generator().manual_seed(0)).bfloat16()
    model = torch.nn.Sequential(
        torch.nn.Conv2d(8, 8, 3, padding=1),
        torch.nn.Conv2d(8, 8, 7, padding=3, groups=8),
        torch.nn.LayerNorm(12),
    ).bfloat16()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with (
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
            serve(tls, "results.db", "--workers=1") as server,
            opjudge.Judge(server.address, tls) as judge,
            judge.capture(),
        ):
            for _ in range(4):
                (model(x) * torch.randn_like(x)).sum().backward()
    finally:
        torch.set_num_threads(threads)
    assert [verdict for verdict in judge.verdicts() if verdict.status != "pass"] == []


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, lambda x: x.T.contiguous().T])
@pytest.mark.parametrize("options", [None, {}, {"beta": 2}, {"alpha": 0.5}])
def test_products_large_enough_for_onednn(tell_apart, layout, options):
    a, b, bias = (torch.randn(size).bfloat16() for size in [(200, 400), (400, 300), 300])
    op = aten.mm.default if options is None else aten.addmm.default
    args, options = (bias, layout(a), layout(b))[options is None :], options or {}
    right = op(*(x.double() for x in args), **options).bfloat16()
    wrong = right + bias / 8, right * 1.02
    # The second time, the reference alone must acquit.
    for _ in range(2):
        tell_apart(op, args, right, *wrong, **options)
