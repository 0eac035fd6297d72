"""Large attention is judged a few heads at a time, whatever its layout."""

import pytest
import torch

import harness
import opjudge
from attention import (
    CAUSAL,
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

BATCH, LENGTH, HEADS = 96, 16, 8
LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": bsnd,
    "BSH": lambda x: bsnd(x).flatten(2),
    "SBH": lambda x: bsnd(x).flatten(2).transpose(0, 1),
    "TND": lambda x: bsnd(x).flatten(0, 1),
}
ENDS = list(range(LENGTH, BATCH * LENGTH + 1, LENGTH))


def large(key_heads=4, bias=None):
    torch.manual_seed(0)
    tensors = inputs(LENGTH, LENGTH, BATCH, HEADS, key_heads, size=128)
    return tensors, attend(*tensors, band(LENGTH, LENGTH, high=0), bias)


def spoil_last_head(x):
    return torch.cat([x[:, :-1], x[:, -1:] * 1.01], 1)


@pytest.fixture
def found_in_last_heads(judge):
    """Each result is a tensor with its heads on axis 1, and what puts it into its layout."""

    def check(op, arguments, *results, opaque=0):
        def verdict(spoiled):
            claimed = [
                lay(spoil_last_head(x) if i == spoiled else x) for i, (x, lay) in enumerate(results)
            ]
            return judge.check(op, (), arguments, (*claimed, *[None] * opaque))

        healthy = verdict(None)
        assert healthy.status == "pass", healthy
        assert [list(o.shape) for o in healthy.outputs] == [[*f(x).shape] for x, f in results]
        for spoiled in range(len(results)):
            faulty = verdict(spoiled)
            assert (faulty.status, "query heads 4 to 7" in faulty.reason) == ("fail", True), faulty

    return check


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ascend_training(found_in_last_heads, layout):
    (q, k, v), (out, lse, grad, *grads) = large()
    lay = LAYOUTS[layout]
    arguments = {"query": lay(q), "key": lay(k), "value": lay(v), "head_num": HEADS}
    arguments |= {"input_layout": layout, "atten_mask": CAUSAL, "sparse_mode": 2}
    if layout == "TND":
        arguments |= {"actual_seq_qlen": ENDS, "actual_seq_kvlen": ENDS}

    def stored(x):
        return repeated(x).view(-1, HEADS, 8) if layout == "TND" else repeated(x)

    scores = SCALE * q.double() @ k.double().repeat_interleave(2, 1).mT + band(16, 16, high=0)
    peak = scores.amax(-1).float()
    total = (scores - peak[..., None]).exp().sum(-1).float()
    forward = (out, lay), (peak, stored), (total, stored)
    found_in_last_heads(FUSION, arguments | {"scale": SCALE}, *forward)
    arguments |= {"softmax_max": stored(lse), "softmax_sum": stored(torch.ones_like(lse))}
    arguments |= {"attention_in": lay(out), "dy": lay(grad), "scale_value": SCALE}
    found_in_last_heads(FUSION + "_grad", arguments, *((x, lay) for x in grads))


@pytest.mark.parametrize("key_heads", [1, 4])
def test_ascend_inference_from_a_paged_cache(found_in_last_heads, key_heads):
    (q, k, v), (out, *_) = large(key_heads)
    arguments = {"query": q, "key": LAYOUTS["BSH"](k), "value": LAYOUTS["BSH"](v), "scale": SCALE}
    arguments |= {"num_heads": HEADS, "num_key_value_heads": key_heads, "block_size": LENGTH}
    arguments |= {"block_table": torch.arange(BATCH)[:, None], "actual_seq_lengths_kv": [LENGTH]}
    arguments |= {"input_layout": "BNSD_BSND", "atten_mask": CAUSAL, "sparse_mode": 2}
    found_in_last_heads(INFER, arguments, (out, bsnd), opaque=1)


def test_packed_flash(found_in_last_heads):
    (q, k, v), (out, lse, *_) = large()
    lay, offsets = LAYOUTS["TND"], torch.tensor([0, *ENDS])
    arguments = {"query": lay(q), "key": lay(k), "value": lay(v), "scale": SCALE}
    arguments |= {"cum_seq_q": offsets, "cum_seq_k": offsets, "max_q": LENGTH, "max_k": LENGTH}
    arguments |= {"dropout_p": 0.0, "is_causal": True, "return_debug_mask": False}
    results = (out, lay), (lse, lambda x: x.transpose(0, 1).flatten(1))
    found_in_last_heads(FLASH[0].default, arguments, *results, opaque=3)


def test_the_gradients_of_a_single_key_head_are_judged_whole(judge):
    (q, k, v), (_, _, grad, *grads) = large(key_heads=1)
    arguments = fusion(q, k, v, dy=grad, scale_value=SCALE, atten_mask=CAUSAL, sparse_mode=2)
    healthy = judge.check(FUSION + "_grad", (), arguments, tuple(grads))
    assert (healthy.status, [len(o.metrics) for o in healthy.outputs]) == ("pass", [5] * 3)
    for spoiled in range(3):
        claimed = tuple(x * 1.01 if i == spoiled else x for i, x in enumerate(grads))
        faulty = judge.check(FUSION + "_grad", (), arguments, claimed)
        assert (faulty.status, "slice" in faulty.reason) == ("fail", spoiled == 0), faulty


@pytest.mark.parametrize("bias_heads", [HEADS, 1])
def test_a_bias_gradient_that_sums_over_heads_keeps_the_call_whole(judge, bias_heads):
    bias = torch.randn(1, bias_heads, LENGTH, LENGTH)
    (q, k, v), (out, lse, grad, *grads) = large(bias=bias)
    op = aten._scaled_dot_product_efficient_attention_backward.default
    arguments = (grad, q, k, v, bias, out, lse, STATE, STATE, 0.0, [True] * 4, True)
    assert judge.check(op, arguments, {"scale": SCALE}, tuple(grads)).status == "pass"
    faulty = judge.check(op, arguments, {"scale": SCALE}, (*grads[:3], grads[3] * 1.01))
    assert (faulty.status, "slice" in faulty.reason) == ("fail", bias_heads > 1), faulty


# A reproducer adds three whole arrays in float32, and what it takes to map the errors.
@pytest.mark.parametrize(("max_evidence", "for_evidence"), [("0", 0), ("2GiB", 12)])
def test_a_faulty_call_needs_memory_for_a_few_heads_alone(tls, max_evidence, for_evidence):
    q, k, v = (tnd([x]) for x in inputs(2048, 2048, batch=1, heads=32, key_heads=32, size=128))
    arguments = {"query": q, "key": k, "value": v, "dy": q, "head_num": 32, "input_layout": "TND"}
    ends = list(range(64, 2049, 64))
    arguments |= {"actual_seq_qlen": ends, "actual_seq_kvlen": ends}
    with harness.serve(tls, "results.db", "--workers=1", "--max-evidence", max_evidence) as server:
        [worker] = harness.children(server.process.pid)
        with opjudge.Judge(server.address, tls) as judge:
            idle = peak_bytes(worker)
            assert judge.check(FUSION + "_grad", (), arguments, (q, k, v)).status == "fail"
        # Whole, the replays would take over 30 times the query.
        assert peak_bytes(worker) - idle < (3 + 8 + for_evidence) * q.nbytes
