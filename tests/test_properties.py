"""What must hold for any input, on seeded ones."""

import pytest
import torch

aten = torch.ops.aten
pytestmark = [
    pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str),
    pytest.mark.parametrize("seed", range(3)),
]

# Each gives the other arguments for a first one of 48x48, in which the operator is linear.
LINEAR = {
    aten.mm.default: lambda dtype: (torch.randn(48, 40).to(dtype),),
    aten.sum.dim_IntList: lambda dtype: ([1],),
    aten.cumsum.default: lambda dtype: (0,),
    aten.mul.Tensor: lambda dtype: (torch.randn(48, 48).to(dtype),),
    aten.div.Scalar: lambda dtype: (3.7,),
}
NONLINEAR = {
    aten.exp.default: lambda dtype: (),
    aten.gelu.default: lambda dtype: (),
    aten.tan.default: lambda dtype: (),
    aten._softmax.default: lambda dtype: (1, False),
    aten._log_softmax.default: lambda dtype: (1, False),
    aten.var.correction: lambda dtype: ([0],),
    aten.linalg_vector_norm.default: lambda dtype: (),
}
OPERATORS = LINEAR | NONLINEAR


def reference(op, args):
    return op(*(arg.double() if torch.is_tensor(arg) else arg for arg in args))


def claims(op, dtype, seed):
    """Arguments, and results that range from right to clearly wrong."""
    torch.manual_seed(seed)
    args = torch.randn(48, 48).to(dtype), *OPERATORS[op](dtype)
    exact = reference(op, args)
    noise = torch.randn_like(exact).sign() * torch.finfo(dtype).eps
    return args, [(exact * (1 + steps * noise)).to(dtype) for steps in (0, 0.3, 1, 3, 10, 1000)]


def outcomes(judge, op, args, results):
    verdicts = [judge.check(op, args, {}, result) for result in results]
    assert (verdicts[0].status, verdicts[-1].status) == ("pass", "fail")
    return [(verdict.status, verdict.cause) for verdict in verdicts]


def spread_out(tensor):
    """The same values, transposed in memory and with gaps."""
    return torch.stack([tensor.t(), tensor.t()], -1)[..., 0].t()


@pytest.mark.parametrize("op", LINEAR, ids=str)
def test_scaling_by_a_power_of_two_changes_no_verdict(judge, op, dtype, seed):
    (x, *rest), results = claims(op, dtype, seed)
    unscaled = outcomes(judge, op, (x, *rest), results)
    for scale in 2.0**-20, 2.0**30:
        assert outcomes(judge, op, (x * scale, *rest), [r * scale for r in results]) == unscaled


@pytest.mark.parametrize("op", OPERATORS, ids=str)
def test_another_layout_changes_no_verdict(judge, op, dtype, seed):
    (x, *rest), results = claims(op, dtype, seed)
    relaid = outcomes(judge, op, (spread_out(x), *rest), map(spread_out, results))
    assert relaid == outcomes(judge, op, (x, *rest), results)


@pytest.mark.parametrize("op", OPERATORS, ids=str)
def test_repetition_changes_no_verdict(judge, op, dtype, seed):
    args, results = claims(op, dtype, seed)
    assert outcomes(judge, op, args, results) == outcomes(judge, op, args, results)


@pytest.mark.parametrize("op", OPERATORS, ids=str)
def test_the_correctly_rounded_reference_passes(judge, op, dtype, seed):
    torch.manual_seed(seed)
    normal = torch.randn(48, 48)
    wide_ranging = normal * (8 * torch.randn(48, 48)).exp()
    for x in normal, normal + 1000, normal * 1e-30, normal.round(), wide_ranging:
        for narrow in {dtype, torch.float16}:
            args = x.to(narrow), *OPERATORS[op](narrow)
            verdict = judge.check(op, args, {}, reference(op, args).to(narrow))
            assert verdict.status == "pass", verdict
