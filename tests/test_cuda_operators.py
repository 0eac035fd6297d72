"""Operators of CUDA and other back ends, with the CPU's results in their conventions."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
RESERVE = torch.arange(16, dtype=torch.uint8)
EPS = 1e-5
FP8 = torch.float8_e4m3fn
# How far off a wrong output is, where 1% is within a few steps of its dtype.
FAULTS = {torch.bfloat16: 0.08, FP8: 0.25}


@pytest.fixture(params=[torch.float32, torch.float16, torch.bfloat16], ids=str)
def dtype(request):
    return request.param


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def cast(tree, dtype):
    return tree_map(lambda t: t.detach().to(dtype, copy=True) if is_float(t) else t, tree)


def draw(dtype, *shape):
    """Values that `dtype` can hold, in float32."""
    return torch.randn(shape).to(dtype).float()


def leaf(dtype, *shape):
    return draw(dtype, *shape).requires_grad_()


@pytest.fixture
def holds(judge):
    """Asserts that a call passes, and fails with any one of its outputs off."""

    def check(op, args, result=None, mutated=None, opaque=(), **kwargs):
        verdict = judge.check(op, args, kwargs, result, mutated)
        assert verdict.status == "pass", verdict
        outputs = [
            t
            for t in tree_leaves((result, mutated))
            if is_float(t) and t.float().count_nonzero() and not any(t is o for o in opaque)
        ]
        assert outputs
        for output in outputs:
            wrong = (output.float() * (1 + FAULTS.get(output.dtype, 0.01))).to(output.dtype)
            claim = tree_map(lambda t, o=output, w=wrong: w if t is o else t, (result, mutated))
            verdict = judge.check(op, args, kwargs, *claim)
            assert verdict.status == "fail", (output.shape, verdict)

    return check


def assert_skips(verdict, mode):
    assert verdict.status == "skip", verdict
    assert mode in verdict.reason


class Normalized:
    """One training step of batch norm, with float32 parameters and statistics."""

    def __init__(self, dtype):
        x, dy = leaf(dtype, 6, 5, 4, 3), draw(dtype, 6, 5, 4, 3)
        affine = [leaf(torch.float32, 5) for _ in range(2)]
        self.running = [torch.randn(5), torch.rand(5) + 0.5]
        self.updated = cast(self.running, torch.float32)
        y = F.batch_norm(x, *self.updated, *affine, True, 0.1, EPS)
        dx, self.dweight, self.dbias = torch.autograd.grad(y, [x, *affine], dy)
        self.x, self.y, self.dy, self.dx = cast([x, y, dy, dx], dtype)
        self.weight, self.bias = cast(affine, torch.float32)
        self.saved = statistics(self.x)


def statistics(x):
    variance, mean = torch.var_mean(x.float(), (0, 2, 3), correction=0)
    return mean, (variance + EPS).rsqrt()


@pytest.mark.parametrize(("library", "reserve"), [("cudnn", [RESERVE]), ("miopen", [])])
def test_batch_norm(holds, judge, dtype, library, reserve):
    op, n = f"aten::{library}_batch_norm", Normalized(dtype)
    args = (n.x, n.weight, n.bias, *n.running)
    trained = (n.y, *n.saved, *reserve)
    holds(op, (*args, True, 0.1, EPS), trained, {3: n.updated[0], 4: n.updated[1]})
    stale = {3: n.running[0], 4: n.running[1]}
    assert judge.check(op, (*args, True, 0.1, EPS), {}, trained, stale).status == "fail"

    y = F.batch_norm(n.x.float(), *n.running, n.weight, n.bias, eps=EPS).to(dtype)
    holds(op, (*args, False, 0.1, EPS), (y, torch.empty(0), torch.empty(0), *reserve), stale)

    args = (n.x, n.dy, n.weight, *n.updated, *n.saved, EPS, *reserve)
    holds(f"{op}_backward", args, (n.dx, n.dweight, n.dbias))


def test_sync_batch_norm_over_two_ranks(holds, dtype):
    n = Normalized(dtype)
    x, dy = n.x[:2], n.dy[:2]
    holds(aten.batch_norm_stats.default, (x, EPS), statistics(x))
    updated = {3: n.updated[0], 4: n.updated[1]}
    for op, sizes, counts in [
        (aten.batch_norm_gather_stats_with_counts.default, [2, 4], torch.tensor([24.0, 48.0])),
        (aten.batch_norm_gather_stats.default, [3, 3], 36),
    ]:
        ranks = map(torch.stack, zip(*map(statistics, n.x.split(sizes)), strict=True))
        holds(op, (x, *ranks, *n.running, 0.1, EPS, counts), n.saved, updated)
    holds(aten.batch_norm_elemt.default, (x, n.weight, n.bias, *n.saved, EPS), n.y[:2])

    sums = (n.dbias, n.dweight / n.saved[1])
    args = (n.dy, n.x, *n.saved, n.weight, True, True, True)
    holds(aten.batch_norm_backward_reduce.default, args, (*sums, n.dweight, n.dbias.clone()))
    args = (n.dy, n.x, *n.saved, None, True, False, False)
    holds(aten.batch_norm_backward_reduce.default, args, (*sums, None, None))
    args = (dy, x, *n.saved, n.weight, *sums, torch.tensor([24, 48], dtype=torch.int32))
    holds(aten.batch_norm_backward_elemt.default, args, n.dx[:2])


@pytest.mark.parametrize(("affine", "eps"), [(True, 1e-2), (False, None)])
def test_rms_norm(holds, dtype, affine, eps):
    # Small enough for the default epsilon to matter.
    x = (draw(dtype, 3, 5, 4, 8) * (1 if eps else 2**-11)).to(dtype).float().requires_grad_()
    weight, dy = leaf(dtype, 4, 8) if affine else None, draw(dtype, *x.shape)
    y = F.rms_norm(x, (4, 8), weight, eps)
    y.backward(dy)
    mean_square = x.detach().square().mean((2, 3), keepdim=True)
    rstd = (mean_square + (eps or torch.finfo(torch.float32).eps)).rsqrt()
    gradients = cast((x.grad, weight.grad if affine else None), dtype)
    x, weight, y, dy = cast([x, weight, y, dy], dtype)
    holds(aten._fused_rms_norm.default, (x, [4, 8], weight, eps), (y, rstd))
    args = (dy, x, [4, 8], rstd, weight, [True, affine])
    holds(aten._fused_rms_norm_backward.default, args, gradients)


def test_convolutions(holds, dtype):
    x, w, b = draw(dtype, 2, 4, 9, 8), draw(dtype, 8, 2, 3, 2), draw(dtype, 8)
    stride, pad, dilation, extra, flags = [2, 1], [1, 2], [1, 3], [1, 0], (False, False)
    plain, biased = (F.conv2d(x, w, bias, stride, pad, dilation, 2) for bias in (None, b))
    z, wt, wd = draw(dtype, *plain.shape), draw(dtype, 4, 4, 3, 2), draw(dtype, 8, 1, 3, 2)
    up, biased_up = (
        F.conv_transpose2d(x, wt, bias, stride, pad, extra, 2, dilation) for bias in (None, b)
    )
    depthwise = F.conv2d(x, wd, b, stride, pad, dilation, 4)
    x3, w3, ones = draw(dtype, 2, 4, 5, 5, 5), draw(dtype, 8, 1, 2, 2, 2), [1, 1, 1]
    geometry, transposed = (stride, pad, dilation), (pad, extra, stride, dilation, 2, *flags)
    calls = [
        ("cudnn_convolution", (x, w, pad, stride, dilation, 2, *flags, False), plain),
        ("miopen_convolution", (x, w, b, pad, stride, dilation, 2, *flags), biased),
        ("cudnn_convolution_transpose", (x, wt, *transposed, False), up),
        ("miopen_convolution_transpose", (x, wt, b, *transposed), biased_up),
        ("miopen_depthwise_convolution", (x, wd, b, pad, stride, dilation, 4, *flags), depthwise),
        ("_conv_depthwise2d", (x, wd, [3, 2], b, *geometry), depthwise),
        ("conv_depthwise3d", (x3, w3, [2] * 3, b, *[ones] * 3), F.conv3d(x3, w3, b, 1, 1, 1, 4)),
        ("convolution_overrideable", (x, w, b, *geometry, False, [0, 0], 2), biased),
        ("convolution_overrideable", (x, wt, b, *geometry, True, extra, 2), biased_up),
    ]
    for library in ("cudnn", "miopen"):
        fused = f"{library}_convolution_add_relu"
        calls += [
            (f"{library}_convolution_relu", (x, w, b, *geometry, 2), biased.relu()),
            (fused, (x, w, z, 0.5, b, *geometry, 2), (biased + 0.5 * z).relu()),
            (fused, (x, w, z, None, None, *geometry, 2), (plain + z).relu()),
        ]
    for name, args, result in cast(calls, dtype):
        holds(f"aten::{name}", args, result)


@pytest.mark.parametrize("transposed", [False, True])
def test_overrideable_convolution_backward(holds, dtype, transposed):
    x, w, b = leaf(dtype, 2, 4, 9, 8), leaf(dtype, 4, 2, 3, 2), leaf(dtype, 4)
    y = (F.conv_transpose2d if transposed else F.conv2d)(x, w, b, [2, 1], [1, 0], groups=2)
    dy = draw(dtype, *y.shape)
    gradients = cast(torch.autograd.grad(y, (x, w, b), dy), dtype)
    args = cast((dy, x, w, [2, 1], [1, 0], [1, 1], transposed, [0, 0], 2), dtype)
    op = aten.convolution_backward_overrideable.default
    holds(op, (*args, [True] * 3), gradients)
    holds(op, (*args, [False, True, False]), (None, gradients[1], None))


def cell_inputs(dtype, gates):
    """Both sets of gates, the state, and both biases."""
    shapes = [(9, gates * 8), (9, gates * 8), (9, 8), (gates * 8,), (gates * 8,)]
    return [leaf(dtype, *shape) for shape in shapes]


@pytest.mark.parametrize("with_dcy", [True, False])
def test_lstm_cell(holds, dtype, with_dcy):
    xg, hg, cx, xb, hb = args = cell_inputs(dtype, 4)
    # With an identity and zeros for weights, the CPU's cell takes the gates as its input.
    hy, cy = torch.lstm_cell(xg + hg, (cx, cx), torch.eye(32), torch.zeros(32, 8), xb, hb)
    gates = xg + hg + xb + hb
    workspace = gates.sigmoid().slice_scatter(gates[:, 16:24].tanh(), 1, 16, 24)
    holds(aten._thnn_fused_lstm_cell.default, cast(args, dtype), cast((hy, cy, workspace), dtype))

    dhy, dcy = draw(dtype, 9, 8), draw(dtype, 9, 8) * with_dcy
    gradients = torch.autograd.grad((hy, cy), (xg, cx, xb), (dhy, dcy))
    args = (dhy, dcy if with_dcy else None, cx, cy, workspace, True)
    op = aten._thnn_fused_lstm_cell_backward_impl.default
    holds(op, cast(args, dtype), cast(gradients, dtype))


def test_gru_cell(holds, dtype):
    xg, hg, hx, xb, hb = args = cell_inputs(dtype, 3)
    # With an identity and zeros for weights, the CPU's cell takes the gates as input and bias.
    weights = torch.eye(24), torch.zeros(24, 8)
    hy = torch.cat([torch.gru_cell(xg[[i]], hx[[i]], *weights, xb, hg[i] + hb) for i in range(9)])
    rz, hn = (xg + xb + hg + hb)[:, :16].sigmoid(), (hg + hb)[:, 16:]
    n = ((xg + xb)[:, 16:] + rz[:, :8] * hn).tanh()
    workspace = torch.cat([rz, n, hx, hn], 1)
    holds(aten._thnn_fused_gru_cell.default, cast(args, dtype), cast((hy, workspace), dtype))

    dhy = draw(dtype, 9, 8)
    gradients = cast(torch.autograd.grad(hy, args, dhy), dtype)
    op = aten._thnn_fused_gru_cell_backward.default
    holds(op, cast((dhy, workspace, True), dtype), gradients)


NETWORKS = {
    "relu": (0, nn.RNN, {"nonlinearity": "relu", "bias": False}),
    "tanh": (1, nn.RNN, {"num_layers": 2, "batch_first": True}),
    "lstm": (2, nn.LSTM, {"num_layers": 2, "bidirectional": True}),
    "projected": (2, nn.LSTM, {"num_layers": 2, "bidirectional": True, "proj_size": 5}),
    "projected_unbiased": (2, nn.LSTM, {"proj_size": 5, "bias": False, "batch_first": True}),
    "gru": (3, nn.GRU, {"num_layers": 2, "bidirectional": True}),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_cudnn_rnn(holds, dtype, name, packed):
    mode, kind, options = NETWORKS[name]
    net = kind(6, 8, **options).to(dtype).float()
    weights, sweeps = list(net.parameters()), net.num_layers * (1 + net.bidirectional)
    hx = leaf(dtype, sweeps, 4, net.proj_size or 8)
    cx = leaf(dtype, sweeps, 4, 8) if kind is nn.LSTM else None
    sizes = [4, 4, 3, 1, 1] if packed else []
    x = leaf(dtype, *([13] if packed else [4, 5] if net.batch_first else [5, 4]), 6)
    sequences = nn.utils.rnn.PackedSequence(x, torch.tensor(sizes)) if packed else x
    y, last = net(sequences, hx if cx is None else (hx, cx))
    outputs = [y.data if packed else y, *tree_leaves(last)]
    buffer = torch.randn(7).to(dtype)
    head = (x, weights, len(weights) // sweeps, buffer, hx, cx)
    batch_first = net.batch_first and not packed
    tail = (mode, 8, net.proj_size, net.num_layers, batch_first, 0.0, True, net.bidirectional)
    tail += (sizes, None)
    result = (*cast([*outputs, torch.empty(0)][:3], dtype), RESERVE, buffer)
    holds(aten._cudnn_rnn.default, cast(head + tail, dtype), result, opaque=[buffer])

    incoming = [draw(dtype, *output.shape) for output in outputs]
    torch.autograd.backward(outputs, incoming)
    args = (*head, outputs[0], *[*incoming, None][:3], *tail, RESERVE)
    args += ([True, True, cx is not None, True],)
    gradients = (x.grad, hx.grad, None if cx is None else cx.grad, [w.grad for w in weights])
    holds(aten._cudnn_rnn_backward.default, cast(args, dtype), cast(gradients, dtype))


@pytest.mark.parametrize(("mode", "dropout", "named"), [(1, 0.5, "dropout"), (4, 0.0, "mode 4")])
def test_uncovered_rnns_skip(judge, mode, dropout, named):
    x, weights = torch.randn(2, 3, 4), list(torch.randn(4, 4, 4))
    args = (x, weights, 2, None, x, None, mode, 4, 0, 2, False, dropout, True, False, [], None)
    assert_skips(judge.check(aten._cudnn_rnn.default, args, {}, (x, x, None, None, None)), named)


@pytest.mark.parametrize(("rows", "columns"), [((), ()), ((16, 1), (1, 32))])
def test_scaled_mm(holds, dtype, rows, columns):
    a, b, bias = draw(FP8, 16, 64), draw(FP8, 32, 64).t(), draw(dtype, 32)
    scales = torch.rand(rows) + 0.5, torch.rand(columns) + 0.5
    y = F.linear(a * scales[0], (b * scales[1]).t(), bias).to(dtype)
    args = (a.to(FP8), b.to(FP8), *scales, bias.to(dtype))
    holds(aten._scaled_mm.default, args, y, out_dtype=dtype)


def test_scaled_mm_in_eight_bits(holds, judge):
    a, b, one = draw(FP8, 16, 64), draw(FP8, 64, 32), torch.tensor(1.0)
    op, operands, y = aten._scaled_mm.default, (a.to(FP8), b.to(FP8)), (a @ b).to(FP8)
    holds(op, (*operands, one, one), y)
    assert_skips(judge.check(op, (*operands, one, one, None, one), {}, y), "scale_result")
    blocks = torch.ones(16, 2), torch.ones(2, 32)
    assert_skips(judge.check(op, (*operands, *blocks), {}, y), "block-wise")


# The second group is empty, and four rows or columns lie past the last.
OFFSETS = torch.tensor([5, 5, 12], dtype=torch.int32)
GROUPS = list(enumerate([slice(0, 5), slice(5, 5), slice(5, 12)]))


def grouped(a, b, rows, columns):
    """The product with scaled rows and columns, and NaN where no group writes."""
    if a.dim() == b.dim() == 2:
        rows, columns = rows.view(3, -1, 1), columns.view(3, 1, -1)
        return torch.stack([a[:, part] @ b[part] for _, part in GROUPS]) * rows * columns
    if a.dim() == b.dim():
        return a @ b * rows[:, :, None] * columns[:, None]
    y = torch.full((16, 16), torch.nan)
    for group, part in GROUPS:
        if a.dim() == 2:
            y[part] = a[part] @ b[group] * rows[part].outer(columns[group])
        else:
            y[:, part] = a[group] @ b[:, part] * rows[group].outer(columns[part])
    return y


@pytest.mark.parametrize("dims", [(2, 3), (3, 2), (2, 2), (3, 3)], ids=str)
def test_grouped_mm(holds, dtype, dims):
    a, b = (draw(FP8, *(3, 16, 16)[-dim:]) for dim in dims)
    offsets = None if dims == (3, 3) else OFFSETS
    scales = [torch.rand(48 if dims == (2, 2) else t.shape[:-1]) + 0.5 for t in (a, b)]
    y = grouped(a, b, *map(torch.ones_like, scales))
    holds(aten._grouped_mm.default, cast((a, b, offsets), dtype), y.to(dtype))
    args = (a.to(FP8), b.to(FP8), *scales, offsets)
    holds(aten._scaled_grouped_mm.default, args, grouped(a, b, *scales).to(dtype), out_dtype=dtype)


def test_uncovered_groups_skip(judge):
    op, a, b = aten._grouped_mm.default, torch.randn(16, 16), torch.randn(3, 16, 16)
    assert_skips(
        judge.check(op, (a, b, OFFSETS.flip(0)), {}, a), "offs whose groups are out of order"
    )
    assert_skips(judge.check(op, (a, b, OFFSETS, a), {}, a), "bias")


def test_int_mm_is_exact(tell_apart):
    a, b = torch.randint(-128, 128, (2, 32, 32), dtype=torch.int8)
    y = (a.long() @ b.long()).int()
    tell_apart(aten._int_mm.default, (a, b), y, y + torch.eye(32, dtype=torch.int32))


ADAM = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8}
SGD = {"momentum": 0.9, "dampening": 0.0, "nesterov": False, "is_first_step": False}
# The number of states, and the options.
OPTIMIZERS = {
    "adam": (3, ADAM | {"amsgrad": True, "maximize": True}),
    "adamw": (2, ADAM | {"amsgrad": False}),
    "sgd": (1, SGD | {"dampening": 0.25}),
    "sgd nesterov": (1, SGD | {"nesterov": True}),
    "sgd first": (1, SGD | {"is_first_step": True}),
    "sgd plain": (0, SGD | {"momentum": 0.0}),
    "adagrad": (1, {"lr_decay": 0.1, "eps": 1e-10}),
}


def optimizer_call(name, dtype, state_dtype, lr):
    """A step under a gradient scaler, and what the CPU's float32 kernel writes in it."""
    count, options = OPTIMIZERS[name]
    name = name.split()[0]
    packet = getattr(aten, f"_fused_{name}_")
    op = packet.tensor_lr if isinstance(lr, torch.Tensor) else packet.default
    args = [[torch.randn(size).to(dtype) for size in (70, 33)] for _ in range(2)]
    args += [[(torch.rand(n) + 0.1).to(state_dtype) for n in (70, 33)] for _ in range(count)]
    written = len(args)
    args += [[]] * ((5 if "adam" in name else 3) - written)
    if name != "sgd":
        args.append([torch.tensor(3.0), torch.tensor(1.0)])
    kwargs = {"lr": lr, "weight_decay": 0.1, "maximize": False} | options
    kwargs |= {"grad_scale": torch.tensor(4.0), "found_inf": torch.tensor(0.0)}
    wide = cast(args, torch.float32)
    op(*wide, **kwargs)
    return op, args, kwargs, {i: cast(wide[i], args[i][0].dtype) for i in range(written)}


@pytest.mark.parametrize("lr", [0.01, torch.tensor(0.01)], ids=["float", "tensor"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_fused_optimizers(holds, dtype, name, lr):
    op, args, kwargs, written = optimizer_call(name, dtype, dtype, lr)
    holds(op, args, mutated=written, **kwargs)


def test_adam_with_narrow_states(holds):
    op, args, kwargs, written = optimizer_call("adamw", torch.float32, torch.bfloat16, 0.01)
    holds(op, args, mutated=written, **kwargs)


@pytest.mark.parametrize("name", ["adam", "sgd", "adagrad"])
def test_an_overflow_must_stop_the_step(holds, judge, name):
    op, args, kwargs, written = optimizer_call(name, torch.float32, torch.float32, 0.01)
    kwargs["found_inf"] = torch.tensor(1.0)
    holds(op, args, mutated={index: args[index] for index in written}, **kwargs)
    assert judge.check(op, args, kwargs, None, written).status == "fail"


@pytest.mark.parametrize("overflows", [False, True])
def test_unscale(holds, judge, dtype, overflows):
    op = aten._amp_foreach_non_finite_check_and_unscale_.default
    gradients = [draw(dtype, 40), draw(dtype, 9)]
    gradients[1][3] = torch.inf if overflows else 1
    args = (cast(gradients, dtype), torch.tensor(0.0), torch.tensor(0.3))
    unscaled = cast([gradient * args[2] for gradient in gradients], dtype)
    holds(op, args, mutated={0: unscaled, 1: torch.tensor(float(overflows))})
    missed = {0: unscaled, 1: torch.tensor(float(not overflows))}
    assert judge.check(op, args, {}, None, missed).status == "fail"
