"""Faults that users have reported against real back ends, each beside a healthy twin."""

import math
import re

import pytest
import torch

aten = torch.ops.aten


def test_addcdiv_that_reads_transposed_operands_as_dense(tell_apart):
    x, top, bottom = torch.randn(64, 32), torch.randn(32, 64).t(), (torch.rand(32, 64) + 1).t()
    as_dense = x.addcdiv(top.t().view(64, 32), bottom.t().view(64, 32))
    tell_apart(aten.addcdiv_.default, (x, top, bottom), x + top / bottom, as_dense)


def test_cast_that_ignores_the_storage_offset(tell_apart):
    storage = torch.randn(100)
    x, wrong = storage[4:], storage[:96]
    tell_apart(aten._to_copy.default, (x,), x.half(), wrong.half(), dtype=torch.half)


def test_strided_copy_that_ignores_the_storage_offset(judge, tell_apart):
    storage, op = torch.randn(10), aten.as_strided_copy.default
    right, wrong = storage[3:7], storage[5:9]
    tell_apart(op, (storage[2:], [4], [1], 3), right, wrong)
    assert judge.check(op, (storage[2:], [4], [1], 0), {}, storage[:4]).status == "skip"


def test_last_row_of_65536_left_at_zero(tell_apart):
    x = torch.randn(65536, 16).bfloat16()
    right = x.float().softmax(1).bfloat16()
    wrong = right.clone()
    wrong[-1] = 0
    (verdict,) = tell_apart(aten._softmax.default, (x, 1, False), right, wrong)
    assert "element [65535, " in verdict.reason


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_one_element_of_a_product_off_by_a_power_of_two(tell_apart, dtype):
    a, b = torch.randn(2, 1024, 1024).to(dtype)
    right = (a.float() @ b.float()).to(dtype)
    wrong = right.clone()
    wrong[700, 3] *= 2
    (verdict,) = tell_apart(aten.mm.default, (a, b), right, wrong)
    quoted = re.match(
        r"element \[700, 3\] is (\S+) but should be (\S+) within \S+,", verdict.reason
    )
    expected = [wrong[700, 3].item(), right[700, 3].item()]
    assert [float(number) for number in quoted.groups()] == pytest.approx(expected, rel=0.01)


def test_half_sum_that_overflows_on_the_way_to_a_small_total(tell_apart):
    x = torch.tensor([60000, 60000, -60000, -60000, 3]).half()
    right, wrong = torch.tensor(3).half(), sum(x)
    (verdict,) = tell_apart(aten.sum.default, (x,), right, wrong)
    assert verdict.cause == "non_finite"


def test_tanh_gelu_that_gives_nan_for_large_inputs(tell_apart):
    x = torch.linspace(-12, 12, 1000).bfloat16()
    wide = x.float()
    inner = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)
    overflowing = ((2 * inner).exp() - 1) / ((2 * inner).exp() + 1)
    right, wrong = ((wide / 2 * (1 + tanh)).bfloat16() for tanh in (inner.tanh(), overflowing))
    (verdict,) = tell_apart(aten.gelu.default, (x,), right, wrong, approximate="tanh")
    assert verdict.cause == "non_finite"


def test_baddbmm_that_reads_its_input_although_beta_is_zero(tell_apart):
    stale, (a, b) = torch.randn(2, 8, 8), torch.randn(2, 2, 8, 8)
    stale[1, 2, 3] = math.nan
    tell_apart(aten.baddbmm.default, (stale, a, b), a @ b, 0 * stale + a @ b, beta=0)


def test_topk_may_break_ties_the_other_way(tell_apart):
    x = torch.randn(8, 4096).bfloat16()
    values, from_the_end = x.flip(1).topk(64)
    indices = 4095 - from_the_end
    assert not indices.equal(x.topk(64).indices)
    tell_apart(aten.topk.default, (x, 64), (values, indices), (values, indices.roll(1, 1)))


def test_ten_bit_inputs_need_tf32_declared(judge):
    a, b = torch.randn(2, 256, 256)
    claimed = a.half().float() @ b.half().float()
    assert judge.check(aten.mm.default, (a, b), {}, claimed, allow_tf32=True).status == "pass"
    assert judge.check(aten.mm.default, (a, b), {}, claimed).status == "fail"


def test_small_output_whose_baseline_happens_to_be_exact(tell_apart):
    x = torch.tensor([0.5, 0.25, 0.125, 0.125])
    tell_apart(aten.sum.default, (x,), torch.tensor(1 + 2**-23), torch.tensor(1 + 2**-16))


def test_overflow_that_the_rounded_reference_shares(tell_apart):
    x = torch.tensor([1, 11, 12]).half()
    right = x.double().exp().half()
    assert right.isinf().tolist() == [False, False, True]
    tell_apart(aten.exp.default, (x,), right, right.clamp(max=65504), right * 2)


def test_softmax_over_a_fully_masked_row(tell_apart):
    x = torch.randn(4, 16)
    x[2] = -math.inf
    right = x.exp() / x.exp().sum(1, keepdim=True)
    tell_apart(aten._softmax.default, (x, 1, False), right, right.roll(1, 0))


def test_half_index_add_through_atomics(tell_apart):
    x, index, source = torch.zeros(8, 64).half(), torch.randint(8, (512,)), torch.randn(512, 64)
    source = source.half()
    right = x.clone()
    for row in torch.randperm(512):
        right[index[row]] += source[row]
    lost_update = right.clone()
    lost_update[index[0]] -= source[0]
    tell_apart(aten.index_add.default, (x, 0, index, source), right, lost_update)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_masks_hide_no_fault_in_the_scores(tell_apart, dtype, mask):
    bias = torch.full((2, 64, 64), mask).triu(1).to(dtype)
    q, k = torch.randn(2, 2, 64, 64).to(dtype)
    scores = q.double() @ k.double()
    off = 1 + (1e-4 if dtype == torch.float32 else 0.03)
    right, wrong = ((bias + each).to(dtype) for each in (scores, scores * off))
    tell_apart(aten.baddbmm.default, (bias, q, k), right, wrong)


def test_one_huge_row_hides_no_fault_in_the_others(tell_apart):
    a, b = torch.randn(2, 128, 128)
    a[5] *= 1e8
    right = a.flip(1) @ b.flip(0)
    wrong = right.clone()
    wrong[77] *= 1.01
    tell_apart(aten.mm.default, (a, b), right, wrong)
