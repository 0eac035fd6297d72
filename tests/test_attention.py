"""The references of fused attention, against PyTorch's attention on the CPU and its autograd."""

import math

import pytest
import torch
from torch.nn import functional

import harness
import opjudge
from attention import (
    CAUSAL,
    CUDNN,
    EFFICIENT,
    FLASH,
    FUSION,
    INFER,
    SCALE,
    STATE,
    aten,
    attend,
    band,
    bsnd,
    fusion,
    inputs,
    peak_bytes,
    repeated,
    tnd,
)


@pytest.fixture
def holds(tell_apart):
    """Asserts that the results pass, and that each fails when it is 1% off."""

    def check(op, arguments, *results):
        if not isinstance(op, str):
            schema = op.default._schema
            op, given = op.default, UNREAD | arguments
            arguments = {
                a.name: given.get(a.name)
                for a in schema.arguments
                if a.name in given or not a.has_default_value()
            }
            results += (None,) * (len(schema.returns) - len(results))
        wrong = [
            (*results[:i], result * 1.01, *results[i + 1 :])
            for i, result in enumerate(results)
            if result is not None
        ]
        tell_apart(op, (), results, *wrong, **arguments)

    return check


UNREAD = {
    "dropout_p": 0.0,
    "return_debug_mask": False,
    "compute_log_sumexp": True,
    **dict.fromkeys(["philox_seed", "philox_offset", "rng_state", "unused"], STATE),
}


def sdpa(name):
    return tuple(getattr(aten, f"_scaled_dot_product_{name}{end}") for end in ("", "_backward"))


@pytest.fixture
def both_hold(holds):
    """Checks a forward operator and its backward one, on tensors that are in their layout."""

    def check(ops, tensors, results, **options):
        out, lse, grad, *grads = results
        q, k, v = tensors
        arguments = {"query": q, "key": k, "value": v, "scale": SCALE, "is_causal": False}
        arguments |= dict.fromkeys(["max_q", "max_k", "max_seqlen_q", "max_seqlen_k"], 40) | options
        holds(ops[0], arguments, out, lse)
        saved = {"out": out, "logsumexp": lse, "grad_out": grad, "grad_out_": grad}
        holds(ops[1], arguments | saved, *grads)

    return check


def padded(lse, width):
    return functional.pad(lse, (0, width - lse.size(-1)), value=math.inf)


@pytest.mark.parametrize(("rows", "columns"), [(300, 300), (40, 70), (70, 40)])
def test_flash_is_causal_from_the_bottom_right(both_hold, rows, columns):
    tensors = inputs(rows, columns)
    out, lse, *rest = attend(*tensors, band(rows, columns, high=columns - rows))
    # The kernel marks a row that sees nothing with +inf.
    lse = lse.nan_to_num(neginf=math.inf)
    both_hold(sdpa("flash_attention"), tensors, (out, lse, *rest), is_causal=True)


@pytest.mark.parametrize(
    ("ops", "shape", "has_bias_grad"),
    [
        (sdpa("efficient_attention"), lambda lse: padded(lse, 64), True),
        (sdpa("efficient_attention"), lambda lse: lse, True),
        (sdpa("cudnn_attention"), lambda lse: lse[..., None], False),
        (sdpa("cudnn_attention"), lambda lse: lse, False),
        (CUDNN, lambda lse: lse[..., None], False),
        (sdpa("fused_attention_overrideable"), lambda lse: lse, True),
    ],
)
@pytest.mark.parametrize("bias_shape", [(2, 4, 40, 50), (2, 1, 40, 50)])
def test_the_others_take_a_bias_and_are_causal_from_the_top_left(
    both_hold, ops, shape, has_bias_grad, bias_shape
):
    tensors, bias = inputs(40, 50), torch.randn(bias_shape)
    out, lse, *rest = attend(*tensors, band(40, 50, high=0), bias)
    tensors[0].requires_grad_()
    results = (out, shape(lse), *(rest if has_bias_grad else rest[:-1]))
    both_hold(ops, tensors, results, is_causal=True, attn_bias=bias, grad_input_mask=[True] * 4)


@pytest.mark.parametrize(
    ("ops", "options", "low", "high"),
    [
        (FLASH, {"window_size_left": 5, "window_size_right": 3}, 5, 13),
        (FLASH, {"window_size_left": -1, "window_size_right": -1}, -math.inf, math.inf),
        (EFFICIENT, {"custom_mask_type": 1}, -math.inf, 0),
        (EFFICIENT, {"custom_mask_type": 2, "window_size": 4}, 7, 10),
    ],
)
def test_windows(both_hold, ops, options, low, high):
    tensors = inputs(320, 330)
    out, lse, *rest = attend(*tensors, band(320, 330, low, high))
    results = (bsnd(out), lse, *map(bsnd, rest))
    both_hold(ops, map(bsnd, tensors), results, bias_requires_grad=False, **options)


@pytest.mark.parametrize(
    ("ops", "width"), [(FLASH, None), (FLASH, 40), (EFFICIENT, 64), (CUDNN, None)]
)
def test_packed_sequences(both_hold, ops, width):
    parts = [inputs(length, length, batch=1) for length in (7, 40, 12)]
    each = [attend(*part, band(part[0].size(2), part[1].size(2), high=0)) for part in parts]
    out, lse, *rest = zip(*each, strict=True)
    lse = torch.cat([padded(x, width) for x in lse]) if width else torch.cat(lse, 2)[0]
    pack = (lambda x: tnd(x)[None]) if ops is EFFICIENT else tnd
    offsets = torch.tensor([0, 7, 47, 59], dtype=torch.int32)
    options = dict.fromkeys(["cum_seq_q", "cum_seq_k", "cu_seqlens_q", "cu_seqlens_k"], offsets)
    options |= {"is_causal": True, "custom_mask_type": 1, "bias_requires_grad": False}
    tensors = map(pack, zip(*parts, strict=True))
    both_hold(ops, tensors, (pack(out), lse, *map(pack, rest)), **options)


def test_flash_reads_a_paged_cache(holds):
    q, k, v = inputs(3, 12, batch=1)
    out, lse, *_ = attend(q, k[:, :, :10], v[:, :, :10], band(3, 10, high=7))
    key, value = (tnd([x]).unflatten(0, (3, 4)).flip(0) for x in (k, v))
    arguments = {"query": tnd([q]), "key": key, "value": value, "is_causal": True}
    arguments |= {"cum_seq_q": torch.tensor([0, 3]), "seqused_k": torch.tensor([10])}
    arguments |= {"block_table": torch.tensor([[2, 1, 0]]), "max_q": 3, "max_k": 10}
    holds(FLASH[0], arguments, tnd([out]), lse[0])


@pytest.mark.parametrize(
    ("version", "options", "low", "high"),
    [
        ("", {"sparse_mode": 3}, -math.inf, 1800),
        ("", {"sparse_mode": 4, "pre_tockens": 2**63 - 1, "next_tockens": -3}, -math.inf, 1797),
        ("_v2", {"sparse_mode": 4, "pre_tokens": 9, "next_tokens": 2, "pse_type": 0}, 1791, 1802),
        ("_v3", {"sparse_mode": 2}, -math.inf, 0),
    ],
)
def test_the_gradient_is_autograds_across_blocks(holds, version, options, low, high):
    tensors, pse = inputs(300, 2100), torch.randn(1, 4, 1, 2100)
    bias = pse if "pse_type" in options else SCALE * pse
    out, _, grad, *grads = attend(*tensors, band(300, 2100, low, high) + bias)
    arguments = fusion(*tensors, atten_mask=CAUSAL, pse=pse, **options)
    holds(FUSION + version, arguments | {"scale": SCALE}, out, None)
    holds(f"{FUSION}_grad{version}", arguments | {"scale_value": SCALE, "dy": grad}, *grads)


def test_the_gradient_uses_statistics_that_cover_other_keys(holds):
    q, k, v = inputs(20, 60)
    out, lse, grad, _, dk, dv = attend(q, k, v, band(20, 60))
    saved = {"softmax_max": repeated(lse - 1), "softmax_sum": repeated(lse * 0 + math.e)}
    half = fusion(q, k[:, :, :30], v[:, :, :30], dy=grad, attention_in=out, scale_value=SCALE)
    holds(FUSION + "_grad", half | saved, None, dk[:, :, :30], dv[:, :, :30])


def test_rows_that_see_nothing_or_lie_in_no_sequence_are_not_compared(holds, judge):
    q, k, v = inputs(8, 4, batch=1)
    out, *_ = attend(q[:, :, :6], k, v, band(6, 4, high=-2))
    claimed = torch.full((8, 4, 16), math.nan)
    claimed[2:6] = tnd([out])[2:]
    arguments = fusion(tnd([q]), tnd([k]), tnd([v]), input_layout="TND", atten_mask=CAUSAL)
    arguments |= {"sparse_mode": 3, "actual_seq_qlen": [6, 0], "actual_seq_kvlen": [4, 0]}
    holds(FUSION, arguments | {"scale": SCALE}, claimed, None)
    verdict = judge.check(FUSION + "_grad", (), arguments | {"dy": tnd([q])}, (claimed, None))
    assert (verdict.status, "sees no key" in verdict.reason) == ("skip", True), verdict


def test_dropout_with_an_unknown_mask_leaves_the_statistics_to_check(holds, judge):
    q, k, v = inputs(8, 9, key_heads=4)
    peak = (q @ k.mT).amax(-1)
    statistics = repeated(peak), repeated(((q @ k.mT).logsumexp(-1) - peak).exp())
    arguments = fusion(q, k, v, keep_prob=0.9)
    holds(FUSION, arguments, None, *statistics)
    assert judge.check(FUSION, (), arguments, (q, *statistics)).status == "pass"


def flash_forward(q, k, v, mask):
    """An online softmax with float32 accumulators and rounded probabilities."""
    peak = torch.full((*q.shape[:-1], 1), -math.inf)
    total, out = torch.zeros_like(peak), torch.zeros(q.shape)
    for keys, values, part in zip(k.split(64, 2), v.split(64, 2), mask.split(64, 1), strict=True):
        scores = SCALE * q.float() @ keys.float().mT + part
        earlier, peak = peak, peak.maximum(scores.amax(-1, keepdim=True))
        weights, decay = (scores - peak).exp(), (earlier - peak).exp()
        total = total * decay + weights.sum(-1, keepdim=True)
        out = out * decay + weights.to(q.dtype).float() @ values.float()
    return (out / total).to(q.dtype), peak.squeeze(-1), total.squeeze(-1)


def flash_backward(grad, q, k, v, out, lse, mask):
    dtype = q.dtype
    grad, q, k, v, out = (x.float() for x in (grad, q, k, v, out))
    p = (SCALE * q @ k.mT + mask - lse[..., None]).exp()
    ds = (p * (grad @ v.mT - (grad * out).sum(-1, keepdim=True))).to(dtype).float()
    grads = SCALE * ds @ k, SCALE * ds.mT @ q, p.to(dtype).float().mT @ grad
    return tuple(x.to(dtype) for x in grads)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_an_honest_kernel_passes_and_one_key_too_many_or_few_fails(tell_apart, dtype):
    q, k, v, grad = torch.randn(4, 1, 2, 512, 64).to(dtype)
    masks = [band(512, 512, high=high) for high in (0, 1, -1)]
    (out, peak, total), (leaky, *_) = (flash_forward(q, k, v, mask) for mask in masks[:2])
    lse, statistics = peak + total.log(), (repeated(peak), repeated(total))
    grads = [flash_backward(grad, q, k, v, out, lse, mask) for mask in masks]

    forward, backward = (op.default for op in sdpa("flash_attention"))
    results = [(x, lse, *[None] * 7) for x in (out, leaky)]
    tell_apart(forward, (q, k, v, 0.0, True), *results, scale=SCALE)
    arguments = (grad, q, k, v, out, lse, None, None, 512, 512, 0.0, True, STATE, STATE)
    tell_apart(backward, arguments, *grads, scale=SCALE)

    arguments = fusion(q, k, v, atten_mask=CAUSAL, sparse_mode=2)
    tell_apart(FUSION, (), (out, *statistics), (leaky, *statistics), scale=SCALE, **arguments)
    arguments |= {"softmax_max": statistics[0], "softmax_sum": statistics[1], "attention_in": out}
    tell_apart(FUSION + "_grad", (), *grads, dy=grad, scale_value=SCALE, **arguments)


NOTHING_HIDDEN = torch.zeros(4, 4, dtype=torch.bool)
PAGED = {"block_size": 4, "actual_seq_lengths_kv": [4]}


@pytest.mark.parametrize(
    ("op", "options", "named"),
    [
        (FUSION, {"sparse_mode": 9, "atten_mask": CAUSAL}, "sparse_mode 9"),
        (FUSION, {"sparse_mode": 7, "atten_mask": CAUSAL}, "sparse_mode 7 outside TND"),
        (FUSION, {"sparse_mode": 2, "atten_mask": ~CAUSAL}, "fixed pattern"),
        (FUSION, {"next_tockens": 0, "atten_mask": NOTHING_HIDDEN}, "outside the token counts"),
        (FUSION, {"sparse_mode": 5, "atten_mask": NOTHING_HIDDEN, "prefix": [1, 1]}, "prefix"),
        (FUSION, {"input_layout": "NTD"}, "input_layout NTD"),
        (FUSION, {"pse": torch.zeros(2, 4, 2, 4)}, "pse of shape"),
        (FUSION, {"padding_mask": NOTHING_HIDDEN}, "padding_mask"),
        (FUSION, {"keep_prob": 0.5, "dropout_mask": torch.ones(1).byte()}, "too short"),
        (FUSION + "_v2", {"pse_type": 2}, "pse_type 2"),
        (FUSION + "_v2", {"query_rope": torch.ones(1)}, "query_rope"),
        (FUSION + "_grad", {"dy": torch.ones(2, 4, 4, 16), "keep_prob": 0.5}, "keep_prob"),
        (INFER, {"quant_scale2": torch.ones(1)}, "quant_scale2"),
        (INFER, {"sparse_mode": 5}, "sparse_mode 5"),
        (INFER, {"actual_seq_lengths_kv": [5]}, "do not fit"),
        (INFER, {"block_table": torch.tensor([[0], [2]]), **PAGED}, "outside the cache"),
    ],
)
def test_a_mode_that_is_not_covered_is_skipped_by_name(judge, op, options, named):
    arguments = fusion(*inputs(4, 4, key_heads=4), **options)
    if op == INFER:
        arguments["num_heads"] = arguments.pop("head_num")
    verdict = judge.check(op, (), arguments, (arguments["query"], None))
    assert (verdict.status, named in verdict.reason) == ("skip", True), verdict


def test_memory_does_not_grow_with_the_square_of_the_length(tls):
    # All scores would take 2 GiB, and those of one head 512 MiB.
    with harness.serve(tls, "results.db", "--workers=1") as server:
        peaks = []
        with opjudge.Judge(server.address, tls) as judge:
            for length in (64, 8192):
                q, k, v = inputs(length, length, batch=1, heads=4, key_heads=4)
                out = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
                arguments = fusion(q, k, v, scale=SCALE, atten_mask=CAUSAL, sparse_mode=2)
                assert judge.check(FUSION, (), arguments, (out, None)).status == "pass"
                peaks.append(max(map(peak_bytes, harness.children(server.process.pid))))
    assert peaks[1] - peaks[0] < 256 * 2**20
