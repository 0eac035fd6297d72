"""What a call owes beyond its values, and the liberties that the process declares."""

import contextlib

import pytest
import torch

from programs import faults

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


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
