"""`opjudge.compare`: tensors in, a verdict out."""

import gc
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import golden
import harness
import opjudge

STANDARDS = ["calibrated", "msprobe", "msprobe-three-way", "cann-l0", "cann-l1", "cann-l2"]
METRICS = {
    *("cosine", "max_abs_err", "dual_100", "dual_1000", "dual_10000", "error_rate"),
    *("rel_err_rate", "abs_err_rate", "inf_nan_err_rate", "small_value_err_rate", "rmse"),
    *("max_rel_err", "mean_rel_err", "error_balance", "max_ulp", "mean_ulp", "ulp_over_rate"),
}
# These have no error, or no more than twice their baseline's.
BORDERLINE = ("empty_", "level_", "matmul_bf16_both_bad")


def normal(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", [n for n in golden.CASES if not n.startswith(BORDERLINE)])
@pytest.mark.parametrize("peer", [True, False])
@pytest.mark.parametrize("op", [True, False])
def test_calibrated_tells_healthy_from_faulty(name, peer, op):
    # With no inputs and no absolute tolerance, nothing says that noise on zeros is small.
    healthy = name in golden.HEALTHY and name != "zero_reference"
    if not op and name in ("exact_fp32_one_ulp", "quant_off_by_one"):
        healthy = not healthy  # only the operator says which is allowed
    verdict = golden.compare(name, "calibrated", peer=peer, op=op)
    assert verdict.status == ("pass" if healthy else "fail"), verdict.reason


@pytest.mark.parametrize("standard", STANDARDS)
def test_every_standard_gives_the_same_metrics(standard):
    (output,) = golden.compare("matmul_fp16_bad", standard).outputs
    (expected,) = golden.compare("matmul_fp16_bad", "msprobe").outputs
    assert {name: output.metrics[name] for name in METRICS} == expected.metrics


def test_only_some_standards_need_a_baseline():
    reference = normal(50)
    for standard, op in (("cann-l1", None), ("msprobe-three-way", "Torch.tanh")):
        verdict = opjudge.compare(reference.float(), reference, standard=standard, op=op)
        assert verdict.status == "skip"
        assert "needs a baseline" in verdict.reason
    for op in (
        torch.ops.aten.mul.Tensor,
        torch.ops.aten.mul,
        "aten::mul_.Tensor",
        "Tensor.__mul__",
    ):
        verdict = opjudge.compare(reference.float(), reference, None, "msprobe-three-way", op)
        assert verdict.status == "pass"


@pytest.mark.parametrize("standard", STANDARDS)
def test_layouts_and_large_integers(standard):
    reference = normal(40, 30)
    actual = reference.float().T.contiguous().T
    assert opjudge.compare(actual, reference, reference.float(), standard).status == "pass"
    actual[17, 3] += 1
    assert (
        "element [17, 3]" in opjudge.compare(actual, reference, reference.float(), standard).reason
    )
    large = torch.tensor([2**60])
    assert opjudge.compare(large + 1, large, None, standard).status == "fail"


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.complex64])
@pytest.mark.parametrize("standard", ["calibrated", "msprobe"])
def test_dtypes_that_msprobe_refuses(dtype, standard):
    reference = normal(500).to(torch.complex128 if dtype.is_complex else torch.float32)
    assert opjudge.compare(reference.to(dtype), reference, None, standard).status == "pass"
    assert opjudge.compare((3 * reference).to(dtype), reference, None, standard).status == "fail"


def test_misuse():
    x = torch.ones(3)
    with pytest.raises(ValueError, match="no standard named 'strict'; use 'calibrated', 'msprobe'"):
        opjudge.compare(x, x, standard="strict")
    with pytest.raises(TypeError, match="reference must be a tensor"):
        opjudge.compare(x, [1, 1, 1])
    assert opjudge.compare(x.long(), x).cause == "structure"
    assert "the baseline has shape [2]" in opjudge.compare(x, x, x[:2]).reason


def test_threads_get_their_own_verdicts_and_none_is_kept():
    def kept():
        return sum(type(item) is opjudge.Verdict for item in gc.get_objects())

    def error(size):
        verdict = opjudge.compare(torch.tensor([float(size)]), torch.zeros(1))
        return verdict.outputs[0].metrics["max_abs_err"]

    before = kept()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(error, range(100))) == list(range(100))
    assert kept() <= before


def test_fork():
    program = """
import os, sys, torch, opjudge
x = torch.ones(3)
assert opjudge.compare(x, x).status == "pass"
if (child := os.fork()) == 0:
    sys.exit(opjudge.compare(x, 2 * x).status != "fail")
assert os.waitpid(child, 0)[1] == 0
assert opjudge.compare(x, x).status == "pass"
"""
    subprocess.run(harness.python(program), check=True, timeout=harness.TIME_LIMIT)
