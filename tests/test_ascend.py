"""The references of torch_npu's operators other than attention, beyond the fixed vectors."""

import json
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

HALVES = [torch.bfloat16, torch.float16]
BFLOAT16_NUMBER = 15


@pytest.fixture
def status(judge):
    """The status of an npu:: call. Its verdict is printed, for pytest to show on a failure."""

    def check(name, result, /, mutated=None, **arguments):
        op = name if "::" in name else f"npu::npu_{name}"
        verdict = judge.check(op, (), arguments, result, mutated=mutated)
        print(verdict)
        return verdict.status

    return check


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def int8(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def backward(y, *inputs):
    """A random incoming gradient, and autograd's gradients of the inputs."""
    g = torch.randn_like(y)
    return g, torch.autograd.grad(y, inputs, g)


def rotate(x, mode="half"):
    if mode == "half":
        first, second = x.chunk(2, -1)
        return torch.cat([-second, first], -1)
    return torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)


def swiglu(x, dim=-1):
    a, b = x.chunk(2, dim)
    return F.silu(a) * b


def rstd(x, axes=(-1,)):
    return (x.square().mean(axes, keepdim=True) + 1e-6).rsqrt()


def unpermute(y, places, probs):
    return (y[places.long()].unflatten(0, probs.shape) * probs[..., None]).sum(1)


@pytest.mark.parametrize(
    ("name", "forward", "grad", "input", "options"),
    [
        ("fast_gelu", lambda x: x * torch.sigmoid(1.702 * x), "grad", "self", {}),
        ("mish", F.mish, "grad", "input", {}),
        ("swiglu", lambda x: swiglu(x, 1), "grad_output", "self", {"dim": 1}),
    ],
)
def test_an_activations_gradient_is_autograds(status, name, forward, grad, input, options):
    x = leaf(5, 8, 7)
    g, (dx,) = backward(forward(x), x)
    assert status(f"{name}_backward", dx, **{grad: g, input: x}, **options) == "pass"


def test_rms_norms_gradient_is_autograds(status):
    x, gamma = leaf(3, 5, 6, 7), leaf(6, 7)
    g, grads = backward(F.rms_norm(x, (6, 7), gamma, 1e-6), x, gamma)
    arguments = {"dy": g, "self": x, "gamma": gamma, "rstd": rstd(x, (-2, -1))}
    assert status("rms_norm_backward", grads, **arguments) == "pass"


@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotarys_gradient_is_autograds(status, mode):
    x, r1, r2 = leaf(2, 5, 3, 8), leaf(2, 5, 1, 8), leaf(2, 5, 1, 8)
    g, grads = backward(x * r1 + rotate(x, mode) * r2, x, r1, r2)
    arguments = {"grad": g, "self": x, "rotary_mode": mode}
    assert status("rotary_mul_backward", grads, r1=r1, r2=r2, **arguments) == "pass"
    stale = (grads[0], torch.zeros_like(r1), torch.zeros_like(r2))
    assert status("rotary_mul_backward", stale, r1=r1, r2=r2, **arguments) == "fail"
    constants = {"r1": r1.detach(), "r2": r2.detach()}
    assert status("rotary_mul_backward", stale, **constants, **arguments) == "pass"


def test_masked_softmaxs_gradient_is_autograds(status):
    x, mask = leaf(2, 3, 5, 6), torch.rand(2, 1, 5, 6) < 0.4
    mask[0, 0, 0] = True
    y = (0.5 * x).masked_fill(mask, -10000).softmax(-1)
    g, (dx,) = backward(y, x)
    arguments = {"y_grad": g, "y": y, "mask": mask, "scale": 0.5, "fixed_triu_mask": False}
    assert status("scaled_masked_softmax_backward", dx, **arguments) == "pass"


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_cross_entropys_gradient_is_autograds(status, reduction):
    x, target, weight = leaf(6, 9), torch.tensor([3, -100, 0, 8, 3, -100]), torch.rand(9).double()
    g, (dx,) = backward(F.cross_entropy(x, target, weight, reduction=reduction).reshape(-1), x)
    arguments = {"log_prob": x.log_softmax(1), "target": target, "weight": weight}
    name = "cross_entropy_loss_backward"
    assert status(name, dx, grad_loss=g, reduction=reduction, **arguments) == "pass"


def test_linears_gradient_is_autograds(status):
    x, weight = leaf(5, 7), leaf(3, 7)
    g, grads = backward(F.linear(x, weight), x, weight)
    assert status("linear_backward", grads, grad=g, input=x, weight=weight) == "pass"


@pytest.mark.parametrize("first", [True, False])
def test_confusion_transposes_gradient_is_autograds(status, first):
    x, perm = leaf(2, 3, 4), [1, 2, 0]
    y = x.permute(perm).reshape(6, 4) if first else x.reshape(4, 2, 3).permute(perm)
    g, (dx,) = backward(y, x)
    arguments = {"grad": g, "perm": perm, "shape": [2, 3, 4], "transpose_first": not first}
    assert status("confusion_transpose_backward", dx, **arguments) == "pass"


def test_routings_gradients_are_autograds(status):
    tokens, y, probs = leaf(7, 5), leaf(21, 5), leaf(7, 3)
    order = torch.randint(4, (21,)).argsort(stable=True)
    places = order.argsort().int()
    g, (dtokens,) = backward(tokens[order // 3], tokens)
    arguments = {"tokens_size_0": 7, "tokens_dtype": torch.float64, "num_topK": 3}
    arguments |= {"grad_permuted_tokens": g, "sorted_indices": places}
    assert status("moe_token_permute_grad_v2", dtokens, **arguments) == "pass"
    g, grads = backward(unpermute(y, places, probs), y, probs)
    arguments = {"permuted_tokens_size_0": 21, "permuted_tokens_dtype": torch.float64}
    arguments |= {"grad_unpermuted_tokens": g, "sorted_indices": places, "permuted_tokens": y}
    assert status("moe_token_unpermute_grad_v2", grads, probs=probs, **arguments) == "pass"


@pytest.mark.parametrize(
    ("left", "right", "left_as", "right_as"),
    [
        ((2, 1, 3, 4), (5, 4, 6), (2, 1, 3, 4), (5, 4, 6)),
        ((2, 1, 3, 4), (5, 4, 6), (2, 5, 3, 4), (2, 5, 4, 6)),
        ((2, 3, 4), (4, 6), (2, 3, 4), (2, 4, 6)),
        ((2, 3, 4), (4, 6), (2, 3, 4), (1, 4, 6)),
        ((4,), (2, 4, 6), (2, 4), (2, 4, 6)),
        ((4,), (4, 6), (1, 4), (4, 6)),
        ((2, 3, 4), (4,), (2, 3, 4), (2, 4)),
    ],
)
def test_matmuls_gradient_may_be_left_unsummed(status, left, right, left_as, right_as):
    a, b = leaf(*left), leaf(*right)
    g = torch.randn_like(a @ b)
    wide_a, wide_b = a.expand(left_as), b.expand(right_as)
    rows = wide_a.unsqueeze(-2) if a.dim() == 1 else wide_a
    columns = wide_b.unsqueeze(-1) if b.dim() == 1 else wide_b
    da, db = torch.autograd.grad((rows @ columns).reshape(g.shape), (wide_a, wide_b), g)
    arguments = {"grad": g, "self": a, "other": b, "mask": [True, True]}
    assert status("aten::matmul_backward", (da, db), **arguments) == "pass"
    assert status("aten::matmul_backward", (da, db * 1.01), **arguments) == "fail"
    assert status("aten::matmul_backward", (da[..., 1:], db), **arguments) == "fail"


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("batch", [2, 64])
def test_matmuls_gradient_may_round_each_matrix_of_the_batch(status, dtype, batch):
    a, g = torch.randn(2, batch, 48, 96).to(dtype)
    db = (a.float().mT @ g.float()).to(dtype).sum(0)
    arguments = {"grad": g, "self": a, "other": torch.randn_like(db), "mask": [False, True]}
    assert status("aten::matmul_backward", (None, db), **arguments) == "pass"
    assert status("aten::matmul_backward", (None, db * 1.03), **arguments) == "fail"


def honest_calls(dtype):
    """Names, arguments and results of kernels that accumulate in float32, some rounding early."""

    def normal(*shape):
        return torch.randn(shape).to(dtype)

    def narrow(*tensors):
        return tuple(tensor.to(dtype) for tensor in tensors)

    x, g, gamma, weight = normal(96, 512), normal(96, 512), normal(512), normal(96, 512)
    wide_x, wide_gamma = x.float().requires_grad_(), gamma.float().requires_grad_()
    r = rstd(wide_x)
    y = wide_x * r * wide_gamma
    dx, dgamma = torch.autograd.grad(y, (wide_x, wide_gamma), g.float())
    yield "rms_norm", {"self": x, "gamma": gamma}, (y.to(dtype), r)
    yield "rms_norm", {"self": x, "gamma": gamma}, ((x * r).to(dtype) * gamma, r)
    arguments = {"dy": g, "self": x, "gamma": gamma, "rstd": r}
    yield "rms_norm_backward", arguments, (dx.to(dtype), dgamma)
    yield "rms_norm_backward", arguments, (dx.to(dtype), (g.float() * (x * r).to(dtype)).sum(0))
    for total in (wide_x + g, (x + g).float()):
        result = ((total * rstd(total) * gamma).to(dtype), rstd(total), x + g)
        yield "add_rms_norm", {"x1": x, "x2": g, "gamma": gamma}, result
    arguments = {"input": x, "normalized_shape": [512], "weight": gamma, "bias": g[0]}
    yield "layer_norm_eval", arguments, (F.layer_norm(x, [512], gamma, g[0]),)

    for name, function in [("swiglu", swiglu), ("mish", F.mish), ("gelu", F.gelu)]:
        y = function(wide_x)
        incoming = g[:, : y.shape[1]]
        (dx,) = torch.autograd.grad(y, wide_x, incoming.float())
        yield name, {"self": x}, narrow(y)
        yield name, {"self": x}, (function(x),)
        names = ("grad", "input") if name == "mish" else ("grad_output", "self")
        yield f"{name}_backward", dict(zip(names, (incoming, x), strict=True)), narrow(dx)

    heads, angles = x.view(2, 48, 8, 64), torch.randn(1, 48, 1, 64)
    cos, sin = narrow(angles.cos(), angles.sin())
    arguments = {"self": heads, "r1": cos, "r2": sin}
    yield "rotary_mul", arguments, (heads * cos + rotate(heads) * sin,)
    yield "rotary_mul", arguments, narrow(heads.float() * cos + rotate(heads).float() * sin)

    mask = torch.rand(96, 512) < 0.3
    y = (0.3 * wide_x).masked_fill(mask, -10000).softmax(-1)
    yield "scaled_masked_softmax", {"x": x, "mask": mask, "scale": 0.3}, narrow(y)
    target = torch.randint(512, (96,))
    result = narrow(F.cross_entropy(wide_x, target, reduction="none"), wide_x.log_softmax(1))
    arguments = {"input": x, "target": target, "reduction": "none"}
    yield "cross_entropy_loss", arguments, (*result, None, None)

    product, bias = wide_x @ weight.float().T, normal(96)
    arguments = {"input": x, "weight": weight, "bias": bias}
    yield "linear", arguments, narrow(product + bias)
    yield "linear", arguments, (product.to(dtype) + bias,)
    places, probs = torch.randperm(96).int(), torch.rand(24, 4).to(dtype)
    arguments = {"permuted_tokens": x, "sorted_indices": places, "probs": probs}
    yield "moe_token_unpermute", arguments, narrow(unpermute(wide_x, places, probs))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_honest_half_precision_kernels_pass_and_skewed_ones_fail(status, dtype):
    for name, arguments, (first, *rest) in honest_calls(dtype):
        assert status(name, (first, *rest), **arguments) == "pass", name
        skewed = first * (1 + 8 * torch.finfo(dtype).eps)
        assert status(name, (skewed, *rest), **arguments) == "fail", name


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES], ids=str)
@pytest.mark.parametrize("stores_maximum", [True, False])
def test_adam_w_steps_as_pytorchs_does(status, dtype, stores_maximum):
    var, grad, m = torch.randn(3, 4096).to(dtype)
    v, maximum = torch.rand(2, 4096).to(dtype)
    weight = var.float().clone()
    weight.grad = grad.float()
    optimizer = torch.optim.AdamW([weight], lr=0.1, weight_decay=0.1, amsgrad=True)
    state = {"exp_avg": m, "exp_avg_sq": v, "max_exp_avg_sq": maximum, "step": torch.tensor(4)}
    state = optimizer.state[weight] = {key: value.float().clone() for key, value in state.items()}
    optimizer.step()
    result = tuple(t.to(dtype) for t in (weight, state["exp_avg"], state["exp_avg_sq"]))
    after = dict(zip(("var", "m", "v"), result, strict=True))
    if stores_maximum:
        after["max_grad_norm"] = state["max_exp_avg_sq"].to(dtype)
    arguments = {"beta1": 0.9, "beta2": 0.999, "beta1_power": 0.9**4, "beta2_power": 0.999**4}
    arguments |= {"lr": 0.1, "weight_decay": 0.1, "epsilon": 1e-8, "maximize": None}
    arguments |= {"grad": grad, "max_grad_norm": maximum, "var": var, "m": m, "v": v}
    assert status("apply_adam_w.out", result, after, amsgrad=True, **arguments) == "pass"
    after.pop("max_grad_norm", None)
    assert status("apply_adam_w.out", result, after, amsgrad=False, **arguments) == "fail"


@pytest.mark.parametrize(
    ("experts", "expected"),
    [([0, 2], "pass"), ([3, 0], "pass"), ([0, 0], "fail"), ([0, 1], "fail"), ([0, 4], "fail")],
)
def test_gating_accepts_any_of_the_tied_experts(status, experts, expected):
    x = torch.tensor([[2.0, 1.0, 2.0, 2.0]], dtype=torch.bfloat16)
    indices = torch.tensor([experts, [0, 1]], dtype=torch.int32).split(1)
    result = (x.softmax(1)[:, [0, 2]], *indices)
    assert status("moe_gating_top_k_softmax", result, x=x, k=2) == expected


@pytest.mark.parametrize(("off_by", "expected"), [(0, "pass"), (1, "pass"), (2, "fail")])
def test_quantised_values_may_be_one_off(status, off_by, expected):
    x = torch.tensor([[127, 2.5, -40], [0, 0, 0]], dtype=torch.float16)
    # The row of zeros has no defined result.
    integers = torch.tensor([[127, 2 + off_by, -40], [9, 9, 9]], dtype=torch.int8)
    assert status("dynamic_quant", (integers, torch.ones(2)), input=x) == expected


def test_rows_past_the_last_group_are_not_compared(status):
    x, weight = torch.randn(9, 16), torch.randn(3, 16, 4)
    y = torch.cat([x[:2] @ weight[0], x[2:6] @ weight[2], torch.full((3, 4), torch.nan)])
    arguments = {"x": [x], "weight": list(weight), "split_item": 3, "group_type": 0}
    assert status("grouped_matmul.List", ([y],), group_list=[2, 2, 6], **arguments) == "pass"
    assert status("grouped_matmul.List", ([y],), group_list=[2, 2, 7], **arguments) == "fail"


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_grouped_matmul_dequantises_its_weights(status, dtype):
    x, weight = torch.randn(40, 64).to(dtype), int8(2, 64, 32)
    scale, offset = (torch.rand(2, 32) / 64).to(dtype), (8 * torch.randn(2, 32)).to(dtype)
    arguments = {"x": [x], "weight": [weight], "group_list": torch.tensor([15, 40])}
    arguments |= {"antiquant_scale": [scale], "group_type": 0}
    dequantized = (weight + offset[:, None]) * scale[:, None]
    ys = [
        (part.float() @ dequantized[i].float()).to(dtype)
        for i, part in enumerate(x.split([15, 25]))
    ]
    assert status("grouped_matmul", (ys,), antiquant_offset=[offset], **arguments) == "pass"
    assert status("grouped_matmul", (ys,), **arguments) == "fail"


def test_a_quantised_product_has_the_dtype_that_the_call_names(status):
    x1, x2, scale = int8(2, 16, 2048), int8(2048, 24), torch.rand(24) / 1000
    y = (x1.int() @ x2.int()) * scale
    arguments = {"x1": x1, "x2": x2, "scale": scale, "output_dtype": BFLOAT16_NUMBER}
    assert status("quant_matmul", y.bfloat16(), **arguments) == "pass"
    assert status("quant_matmul", y.half(), **arguments) == "fail"


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, *HALVES], ids=str)
@pytest.mark.parametrize("packing", ["bool", "low bit first", "high bit first"])
def test_dropouts_gradient_reads_packed_masks(status, dtype, packing):
    g, bits = torch.randn(10, 13).to(dtype), torch.rand(256) < 0.7
    mask = kept = bits[:130].view(10, 13)
    if packing != "bool":
        values = 2 ** torch.arange(8)
        values = values if packing == "low bit first" else values.flip(0)
        mask = (bits.view(-1, 8) * values).sum(1).byte()
    arguments = {"grad_output": g, "mask": mask, "scale": 1 / 0.7}
    name = "aten::native_dropout_backward"
    assert status(name, g * kept * (1 / 0.7), **arguments) == "pass"
    assert status(name, g * kept, **arguments) == "fail"
    assert status(name, g * kept.roll(1) * (1 / 0.7), **arguments) == "fail"


def test_second_names_and_written_arguments(status):
    x, y = torch.randn(2, 4, 6)
    places = torch.tensor([2, 0, 3, 1], dtype=torch.int32)
    unpermuted = {"permuted_tokens": x, "sorted_indices": places}
    for name, arguments, right, written in [
        ("npu::fast_gelu", {"self": x}, x * torch.sigmoid(1.702 * x), None),
        ("npu::_npu_dtype_cast", {"self": x, "dtype": BFLOAT16_NUMBER}, x.bfloat16(), None),
        ("dtype_cast", {"self": 9 * x, "dtype": torch.int32}, (9 * x).int(), None),
        ("dtype_cast", {"self": places, "dtype": torch.float16}, places.half(), None),
        ("npu::_npu_format_cast", {"self": x, "acl_format": 29}, x, None),
        ("npu::_npu_moe_token_unpermute", unpermuted, x[places], None),
        ("format_cast_.acl_format", {"self": x, "acl_format": 29}, x, "self"),
        ("format_cast_", {"self": y, "src": x}, x, "self"),
        ("sort_v2.out", {"self": x, "out": y}, x.sort().values, "out"),
    ]:
        for result, expected in [(right, "pass"), (right.flip(0), "fail")]:
            mutated = {written: result} if written else {}
            assert status(name, result, mutated, **arguments) == expected, name


OLDER_RELEASE = """
import json, opjudge, torch

library = torch.library.Library("npu", "DEF")

def define(schema, kernel):
    library.define(schema)
    library.impl(schema.partition("(")[0], kernel, "CPU")

define("npu_rotary_mul(Tensor self, Tensor r1, Tensor r2) -> Tensor",
       lambda x, r1, r2: x * r1 + torch.cat([-x[..., 4:], x[..., :4]], -1) * r2)
define("npu_dtype_cast(Tensor self, ScalarType dtype) -> Tensor", lambda x, dtype: x.to(dtype))
define("npu_grouped_matmul.List(Tensor[] x, Tensor[] weight, *, int[]? group_list=None, "
       "int? split_item=0) -> Tensor[]",
       lambda x, weight, group_list, split_item=0: [x[0][:1] @ weight[0], x[0][1:] @ weight[1]])
define("npu_rms_norm(Tensor self, Tensor gamma) -> Tensor",
       lambda x, gamma: torch.rms_norm(x, [8], gamma, 1e-6))

torch.manual_seed(0)
x, r1, r2 = torch.randn(3, 2, 8, 8)
with opjudge.Judge() as judge:
    with judge.capture():
        torch.ops.npu.npu_rotary_mul(x, r1, r2)
        torch.ops.npu.npu_dtype_cast(x, torch.float16)
        torch.ops.npu.npu_grouped_matmul.List([x[0]], list(r1), group_list=[1, 8])
        torch.ops.npu.npu_rms_norm(x, r1[0, 0])
    print(json.dumps([[v.status, v.reason] for v in judge.verdicts() if "npu::" in v.op]))
"""


def test_schemas_with_fewer_arguments_or_returns_bind():
    run = subprocess.run([sys.executable, "-c", OLDER_RELEASE], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    verdicts = json.loads(run.stdout.splitlines()[-1])
    assert [status for status, _ in verdicts] == ["pass"] * 4, verdicts


X = torch.ones(4, 4)
ROWS = torch.arange(4)
QUANTIZED = {"x1": X.char(), "x2": X.char(), "scale": X[0], "output_dtype": BFLOAT16_NUMBER}
GROUPED = {"x": [X], "weight": [X[None]], "group_list": torch.tensor([4]), "group_type": 0}
LOSS = {"input": X, "target": ROWS}
LOSS_GRADIENT = {"grad_loss": X[0, :1], "log_prob": X, "target": ROWS}
PERMUTE_GRADIENT = {"sorted_indices": ROWS, "tokens_size_0": 4, "tokens_dtype": torch.float32}
UNCOVERED = [
    ("rotary_mul", {"self": X, "r1": X, "r2": X, "rotary_mode": "quarter"}, "rotary_mode quarter"),
    ("scaled_masked_softmax", {"x": X, "mask": X < 0, "fixed_triu_mask": True}, "fixed_triu_mask"),
    ("gelu", {"self": X, "approximate": "sigmoid"}, "approximate sigmoid"),
    ("dtype_cast", {"self": X, "dtype": 285}, "dtype 285"),
    ("format_cast", {"self": X, "acl_format": 29, "customize_dtype": 1}, "customize_dtype"),
    ("dynamic_quant", {"input": X, "dst_type": 285}, "dst_type 285"),
    ("dynamic_quant", {"input": X, "quant_mode": "pertensor"}, "quant_mode pertensor"),
    ("quant_matmul", QUANTIZED | {"output_dtype": None}, "integer output_dtype"),
    ("quant_matmul", QUANTIZED | {"scale": ROWS}, "int64"),
    ("quant_matmul", QUANTIZED | {"x2": X.int()}, "int4"),
    ("quant_matmul", QUANTIZED | {"offset": X[0]}, "offset"),
    ("grouped_matmul", GROUPED | {"group_list_type": 2}, "group_list_type 2"),
    ("grouped_matmul", GROUPED | {"act_type": 1}, "act_type 1"),
    ("grouped_matmul", GROUPED | {"scale": [X[None]]}, "per-block scale"),
    ("grouped_matmul", GROUPED | {"group_list": torch.tensor([5])}, "past the input"),
    ("moe_token_permute", {"tokens": X, "indices": ROWS, "padded_mode": True}, "padded_mode"),
    ("moe_token_unpermute", {"permuted_tokens": X, "sorted_indices": ROWS + 1}, "out of range"),
    (
        "moe_token_permute_grad_v2",
        PERMUTE_GRADIENT | {"grad_permuted_tokens": X[:3], "num_topK": 1},
        "num_out_tokens",
    ),
    ("cross_entropy_loss", LOSS | {"return_zloss": True}, "return_zloss"),
    ("cross_entropy_loss_backward", LOSS_GRADIENT | {"label_smoothing": 0.1}, "label_smoothing"),
]


@pytest.mark.parametrize(
    ("name", "arguments", "mode"), UNCOVERED, ids=[f"{n}/{mode}" for n, _, mode in UNCOVERED]
)
def test_an_uncovered_mode_is_a_skip_that_names_it(judge, name, arguments, mode):
    result = ([X],) if name == "grouped_matmul" else X
    verdict = judge.check(f"npu::npu_{name}", (), arguments, result)
    assert verdict.status == "skip", verdict
    assert mode in verdict.reason
