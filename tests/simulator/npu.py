"""Gives the simulated device a few of torch_npu's fused operators, under their real schemas.

They compute as fused kernels do: in float32, with bfloat16 inputs, probabilities and outputs.
"""

import contextlib

import torch

_library = torch.library.Library("npu", "DEF")
_faulty = set()

_WINDOW = "int pre_tockens=2147483647, int next_tockens=2147483647, int inner_precise=0"
_SEQUENCES = (
    "int[]? prefix=None, int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, "
    "int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False"
)
_MASKS = "Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None"


@contextlib.contextmanager
def fault(name):
    """Makes the first result of the operator 3% too large."""
    _faulty.add(name)
    try:
        yield
    finally:
        _faulty.remove(name)


def _kernel(schema):
    def widen(value):
        is_tensor = isinstance(value, torch.Tensor)
        return value.cpu().float() if is_tensor else value

    def register(function):
        def launch(*args, **kwargs):
            # A real kernel makes no calls of its own.
            torch.autograd._enable_record_function(False)
            try:
                first, *rest = function(
                    *map(widen, args), **{k: widen(v) for k, v in kwargs.items()}
                )
                if function.__name__ in _faulty:
                    first = first * 1.03
                results = [first.bfloat16(), *rest]
                results = [x.to("sim") if isinstance(x, torch.Tensor) else x for x in results]
            finally:
                torch.autograd._enable_record_function(True)
            return tuple(results) if rest else results[0]

        _library.define(function.__name__ + schema)
        _library.impl(function.__name__, launch, "PrivateUse1")

    return register


@_kernel("(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)")
def npu_rms_norm(x, gamma, epsilon=1e-6):
    rstd = (x.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return x * rstd * gamma, rstd


@_kernel("(Tensor dy, Tensor self, Tensor gamma, Tensor rstd) -> (Tensor, Tensor)")
def npu_rms_norm_backward(dy, x, gamma, rstd):
    unit, scaled = x * rstd, dy * gamma
    dx = rstd * (scaled - unit * (scaled * unit).mean(-1, keepdim=True))
    return dx, (dy * unit).flatten(0, -2).sum(0)


def _rotated(x):
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


@_kernel("(Tensor self, Tensor r1, Tensor r2) -> Tensor")
def npu_rotary_mul(x, cos, sin):
    return [x * cos + _rotated(x) * sin]


@_kernel("(Tensor grad, Tensor self, Tensor r1, Tensor r2) -> (Tensor, Tensor, Tensor)")
def npu_rotary_mul_backward(grad, x, cos, sin):
    unwritten = torch.full_like(cos, torch.nan, dtype=torch.bfloat16)
    return grad * cos - _rotated(grad * sin), unwritten, unwritten


@_kernel("(Tensor self, int dim=-1) -> Tensor")
def npu_swiglu(x, dim=-1):
    gate, up = x.chunk(2, dim)
    return [gate * gate.sigmoid() * up]


@_kernel("(Tensor grad_output, Tensor self, int dim=-1) -> Tensor")
def npu_swiglu_backward(grad, x, dim=-1):
    gate, up = x.chunk(2, dim)
    s = gate.sigmoid()
    return [torch.cat([grad * up * s * (1 + gate * (1 - s)), grad * gate * s], dim)]


def _scores(query, key, mask, scale):
    return (query @ key.mT * scale).masked_fill(mask.bool(), -torch.inf)


def _narrow(x):
    return x.bfloat16().float()


@_kernel(
    f"(Tensor query, Tensor key, Tensor value, int head_num, str input_layout, {_MASKS}, "
    f"float scale=1., float keep_prob=1., {_WINDOW}, {_SEQUENCES}) "
    "-> (Tensor, Tensor, Tensor, Tensor, int, int, int)"
)
def npu_fusion_attention(query, key, value, heads, layout, pse, padding, mask, scale):
    scores = _scores(query, key, mask, scale)
    peak = scores.amax(-1, keepdim=True)
    weights = (scores - peak).exp()
    total = weights.sum(-1, keepdim=True)
    statistics = (x.repeat(1, 1, 1, 8) for x in (peak, total))
    return _narrow(weights) @ value / total, *statistics, torch.empty(0), 0, 0, 0


@_kernel(
    "(Tensor query, Tensor key, Tensor value, Tensor dy, int head_num, str input_layout, *, "
    f"{_MASKS}, Tensor? softmax_max=None, Tensor? softmax_sum=None, Tensor? softmax_in=None, "
    f"Tensor? attention_in=None, float scale_value=1., float keep_prob=1., {_WINDOW}, int seed=0, "
    f"int offset=0, int numels=0, {_SEQUENCES}) -> (Tensor, Tensor, Tensor, Tensor)"
)
def npu_fusion_attention_grad(query, key, value, dy, heads, layout, **given):
    scale = given["scale_value"]
    scores = _scores(query, key, given["atten_mask"], scale)
    p = (scores - given["softmax_max"][..., :1]).exp() / given["softmax_sum"][..., :1]
    ds = _narrow(p * (dy @ value.mT - (dy * given["attention_in"]).sum(-1, keepdim=True)))
    dk, dv = ds.mT @ query * scale, _narrow(p).mT @ dy
    return ds @ key * scale, dk.bfloat16(), dv.bfloat16(), torch.empty(0)


def _differentiate(name, backward):
    def save(ctx, inputs, output):
        ctx.inputs, ctx.output = inputs, output

    def gradients(ctx, grad, *_):
        results = backward(grad, ctx.inputs, ctx.output)
        return *results, *[None] * (len(ctx.needs_input_grad) - len(results))

    torch.library.register_autograd(f"npu::{name}", gradients, setup_context=save, lib=_library)


def _attention_backward(grad, inputs, output):
    query, key, value, heads, layout, _, _, mask, scale, *_ = inputs
    saved = {"attention_in": output[0], "softmax_max": output[1], "softmax_sum": output[2]}
    return ops.npu_fusion_attention_grad(
        query, key, value, grad, heads, layout, atten_mask=mask, scale_value=scale, **saved
    )[:3]


ops = torch.ops.npu
_differentiate("npu_rms_norm", lambda g, i, o: ops.npu_rms_norm_backward(g, *i[:2], o[1]))
_differentiate("npu_rotary_mul", lambda g, i, o: ops.npu_rotary_mul_backward(g, *i)[:1])
_differentiate("npu_swiglu", lambda g, i, o: [ops.npu_swiglu_backward(g, *i)])
_differentiate("npu_fusion_attention", _attention_backward)
