"""Every dtype and layout arrives as it was: right results pass, and wrong ones fail."""

import pytest
import torch

from harness import not_passed
from programs import faults

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support")

DTYPES = [
    "bool",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex32",
    "complex64",
    "complex128",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
]


def values(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


VIEWS = {
    "0-dim": lambda: values(5)[3],
    "expanded": lambda: values(3, 1, 4).expand(2, 3, 5, 4),
    "overlapping": lambda: values(12).unfold(0, 4, 1),
    "interleaved": lambda: values(40).as_strided((4, 5), (3, 2), 7),
    "transposed": lambda: values(3, 4, 5).permute(2, 0, 1),
    "gapped": lambda: values(6, 9)[1::2, 2::3],
    "diagonal": lambda: values(5, 5).diagonal(1),
    "channels-last": lambda: values(2, 3, 4, 5).to(memory_format=torch.channels_last),
    "channels-last-3d": lambda: values(2, 3, 2, 4, 5).to(memory_format=torch.channels_last_3d),
    "conjugate": lambda: values(4, 3, dtype=torch.complex64).conj(),
    "conjugate-transposed": lambda: values(4, 3, dtype=torch.complex64).mH,
    "conjugate-expanded": lambda: values(3, dtype=torch.complex64).conj().expand(4, 3),
    "negative": lambda: values(4, 3, dtype=torch.complex64).conj().imag,
    "reinterpreted": lambda: values(4, 3, dtype=torch.bfloat16).view(torch.int16),
}
WRITABLE = sorted(set(VIEWS) - {"expanded", "overlapping", "interleaved", "conjugate-expanded"})


def failed(verdicts):
    return [verdict.op for verdict in verdicts if verdict.status == "fail"]


@pytest.mark.parametrize("name", DTYPES)
def test_dtype(name, captured):
    dtype = getattr(torch, name)
    source = torch.tensor([[0.0, 1, 2], [4, 8, 64]])
    x = source.to(dtype)

    def calls():
        source.to(dtype, copy=True)
        torch.cat([x, x])
        x.t().clone()
        torch.ones(3, dtype=dtype)
        x.to(torch.complex128, copy=True)
        x[1, 2].item()

    verdicts = captured(calls)
    assert not_passed(verdicts) == []
    assert [verdict.outputs[0].dtype for verdict in verdicts[:4]] == [name] * 4

    with faults.overridden("flip", lambda x, dims: x.clone()):
        assert failed(captured(lambda: x.flip(0))) == ["aten::flip"]


@pytest.mark.parametrize("view", VIEWS)
def test_reading_a_view(view, captured):
    x = VIEWS[view]()

    def calls():
        x.clone()
        x + x
        x * 3
        x.sum()
        torch.stack([x, x])
        if x.dim() == 2 and x.dtype != torch.int16:
            x @ x.mT

    assert not_passed(captured(calls)) == []
    with faults.overridden("neg", lambda x: x.clone()):
        assert failed(captured(x.neg)) == ["aten::neg"]


@pytest.mark.parametrize("view", WRITABLE)
def test_writing_through_a_view(view, captured):
    x, expected = VIEWS[view](), VIEWS[view]()
    other = x.clone()

    def calls(x):
        x.mul_(other)
        torch.add(other, other, out=x)
        x.copy_(other)
        x.add_(x)

    calls(expected)
    assert not_passed(captured(lambda: calls(x))) == []
    assert torch.equal(x, expected)
    with faults.overridden("neg_", lambda x: x):
        assert failed(captured(x.neg_)) == ["aten::neg_"]


def test_filling_an_expanded_view(captured):
    x = VIEWS["expanded"]()
    assert not_passed(captured(lambda: x.fill_(2))) == []


def test_empty_tensors(captured):
    x = torch.ones(0, 4)

    def calls():
        x + x
        x.sum(0)
        x.t() @ x
        x.mul_(2)
        torch.cat([x, torch.ones(2, 4)])
        torch.ones(3)[3:].sum()

    assert not_passed(captured(calls)) == []
    with faults.overridden("mm", lambda a, b: torch.ones(4, 4)):
        assert failed(captured(lambda: x.t() @ x)) == ["aten::mm"]


def test_numbers_at_the_ends_of_their_range(captured):
    def calls():
        torch.full((2,), 2**64 - 1, dtype=torch.uint64)[0].item()
        torch.full((2,), -(2**63)) + 1
        torch.full((2,), 1 + 2j) * 3j
        torch.ones(2, dtype=torch.bool) + True

    assert not_passed(captured(calls)) == []


def test_a_vast_expanded_input_costs_only_its_values(captured):
    vast, index = torch.randn(1, 2**18).expand(2**18, -1), torch.tensor([[3, 5]])
    assert [verdict.status for verdict in captured(lambda: vast.gather(1, index))] == ["pass"]
