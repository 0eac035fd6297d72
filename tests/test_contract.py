"""What a call owes beyond its values, and the liberties that the process declares."""

import contextlib

import pytest
import torch

import opjudge
from programs import faults

aten = torch.ops.aten


def test_a_kernel_that_changes_its_input_fails(captured):
    x = torch.randn(13, 7)
    with faults.overridden("cos", lambda x: x.cos_().clone()):
        (verdict,) = captured(x.cos)
    assert (verdict.status, verdict.cause) == ("fail", "contract")
    assert "argument `self`" in verdict.reason
    assert len(verdict.outputs) == 1


def test_a_cast_that_overwrites_its_source_fails(judge):
    x = torch.randn(64)

    def status(after):
        cast = aten._to_copy.default
        return judge.check(cast, (x,), {"dtype": torch.half}, x.half(), {0: after}).status

    assert (status(x), status(x.half().float())) == ("pass", "fail")


def test_an_input_may_change_through_an_alias_that_is_written(captured):
    x = torch.randn(11, 5)
    verdicts = captured(lambda: (torch.exp(x, out=x), torch.mul(x[:], 2, out=x)))
    assert [verdict.status for verdict in verdicts] == ["pass", "pass"]


def test_an_in_place_kernel_must_return_its_argument(captured):
    with torch.inference_mode(), faults.overridden("neg_", lambda x: x.mul_(-1).clone()):
        x = torch.ones(3)
        (verdict,) = captured(lambda: aten.neg_.default(x))
    assert verdict.cause == "contract"


def test_a_written_argument_is_judged_although_it_equals_another_output(server):
    x, mean, variance = torch.randn(32, 8) + 5, torch.zeros(8), torch.ones(8)
    op, args = aten.native_batch_norm.default, (x, None, None, mean, variance, True, 0.1, 1e-5)
    after = {3: mean.clone(), 4: variance.clone()}
    result = op(*args[:3], *after.values(), *args[5:])
    # A remote server holds equal tensors once.
    with opjudge.Judge(server.address, server.tls) as judge:
        assert judge.check(op, args, {}, result, after).status == "pass"
        without_momentum = judge.check(op, args, {}, result, after | {3: result[1].clone()})
    assert without_momentum.status == "fail"
    assert "argument `running_mean`" in without_momentum.reason


def test_running_statistics_are_judged_outside_training(tell_apart):
    op = aten._native_batch_norm_legit_functional.default
    args = torch.randn(32, 8), None, None, torch.randn(8), torch.rand(8) + 0.5, False, 0.1, 1e-5
    *others, mean, variance = right = op(*args)
    tell_apart(op, args, right, (*others, mean + 1, variance), (*others, mean, variance + 1))


@torch.library.custom_op("contract_test::pair", mutates_args=())
def pair(x: torch.Tensor, training: bool) -> tuple[torch.Tensor, torch.Tensor]:
    return x + 1, x * 1e30 * 1e30


def test_an_unknown_operator_has_its_results_for_outputs_and_all_count(captured):
    x = torch.ones(3)
    with_parts = captured(lambda: [pair(x, False) for _ in range(3)])
    verdicts = [verdict for verdict in with_parts if verdict.op == "contract_test::pair"]
    # The first calls also show their input afterwards.
    assert [len(verdict.outputs) for verdict in verdicts] == [2, 2, 2]
    # Only batch norm has results that mean nothing outside training.
    assert {verdict.overflow for verdict in verdicts} == {"unjudged"}


def ten_bit_product(a, b):
    a, b = ((x.view(torch.int32) + 0x1000 & ~0x1FFF).view(torch.float32) for x in (a, b))
    return torch.mm(a, b, out=a.new_empty(0))


@contextlib.contextmanager
def matmul_precision(name):
    torch.set_float32_matmul_precision(name)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(("precision", "status"), [("highest", "fail"), ("high", "pass")])
def test_tf32_is_read_from_the_process(precision, status, captured):
    a, b = torch.randn(64, 128), torch.randn(128, 64)
    with matmul_precision(precision), faults.overridden("mm", ten_bit_product):
        assert [verdict.status for verdict in captured(lambda: a @ b)] == [status]


def test_products_in_bfloat16_pass_where_declared(captured):
    a, b = torch.randn(256, 256), torch.randn(256, 256)
    with matmul_precision("medium"):
        assert [verdict.status for verdict in captured(lambda: a @ b)] == ["pass"]


def test_flush_to_zero_is_read_from_the_process(captured, judge):
    x, tiny = torch.logspace(-30, -10, 50), torch.randn(1000) * 1e-20
    assert torch.set_flush_denormal(True)
    try:
        verdicts = captured(lambda: (x * x, x.square() + x * 1e-12, tiny.norm(), tiny @ tiny))
        flushed = x * x
    finally:
        torch.set_flush_denormal(False)
    assert {verdict.status for verdict in verdicts} == {"pass"}
    assert judge.check(aten.mul.Tensor, (x, x), {}, flushed).status == "fail"
