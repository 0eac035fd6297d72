"""Runs the named scenarios on the simulated accelerator, and prints what they return as JSON."""

import ctypes
import json
import os
import sys
import types
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).parents[1]))

import simulator
from programs.faults import overridden
from programs.train import digest

VOCABULARY, WIDTH = 32, 16


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.projection = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x):
        query, key, value = self.projection(x).chunk(3, dim=-1)
        return (query @ key.mT / WIDTH**0.5).softmax(-1) @ value


class Transfer(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.device = device

    def forward(self, x):
        return x.to(self.device)


def language_model(dropout=0.1):
    torch.manual_seed(0)
    return nn.ModuleDict(
        {
            "embedding": nn.Embedding(VOCABULARY, WIDTH),
            "attention": Attention(),
            "norm": nn.LayerNorm(WIDTH),
            "activation": nn.GELU(),
            "dropout": nn.Dropout(dropout),
            "head": nn.Linear(WIDTH, VOCABULARY),
        }
    )


def loss_of(model, tokens):
    x = tokens
    for layer in model.values():
        x = layer(x)
    return functional.cross_entropy(x.flatten(0, 1), tokens.flatten())


def batch():
    return torch.randint(VOCABULARY, (4, 8))


def habits():
    values = torch.arange(6.0)
    x = values.to("sim")
    seen = {"through_pointer": ctypes.string_at(x.data_ptr(), 24) == values.numpy().tobytes()}
    seen["through_copy"] = torch.equal(x.cpu(), values)

    late = x.neg().to("cpu", non_blocking=True)
    event = torch.Event("sim")
    event.record()
    seen["before_event"] = torch.equal(late, -values)
    event.synchronize()
    seen["after_event"] = torch.equal(late, -values)

    side = torch.Stream("sim")
    with side:
        doubled = x * 2
    seen["unordered"] = torch.equal(doubled.cpu(), values * 2)
    torch.accelerator.current_stream().wait_stream(side)
    seen["ordered"] = torch.equal(doubled.cpu(), values * 2)

    before = simulator.synchronizations()
    x.sum().item()
    torch.accelerator.synchronize()
    seen["synchronizations"] = simulator.synchronizations() - before
    seen["event_waits"] = simulator.event_waits()
    seen["double"] = str(x.double().dtype)
    _, mask = torch.native_dropout(torch.ones(130, device="sim"), 0.5, True)
    seen["mask"] = [str(mask.dtype), *mask.shape]
    return seen


def agreement():
    """Whether the device computes the CPU's gradients, and dropout's backward uses the mask."""
    tokens = batch()
    gradients = []
    for device in ("cpu", "sim"):
        model = language_model(dropout=0).to(device)
        loss_of(model, tokens.to(device)).backward()
        gradients.append(torch.cat([p.grad.cpu().flatten() for p in model.parameters()]))
    ones = torch.ones(130, device="sim", requires_grad=True)
    dropped = functional.dropout(ones, 0.5)
    dropped.sum().backward()
    return {
        "gradients": torch.allclose(*gradients, atol=1e-6),
        "dropout_values": dropped.cpu().unique().tolist(),
        "dropout_gradient": torch.equal(ones.grad.cpu(), dropped.cpu()),
    }


def training():
    model = language_model().to("sim")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    before = simulator.synchronizations()
    for _ in range(3):
        optimizer.zero_grad()
        loss_of(model, batch().to("sim", non_blocking=True)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    synchronizations = simulator.synchronizations() - before
    return {"synchronizations": synchronizations, "weights": digest(model.parameters())}


def faults():
    model = nn.Sequential()
    model.upload = Transfer("sim")
    model.linear = nn.Linear(WIDTH, WIDTH).to("sim")
    model.activation = nn.GELU()
    model.squash = nn.Tanh()
    model.download = Transfer("cpu")
    x = torch.randn(8, WIDTH)
    with simulator.fault("aten::gelu"), simulator.fault("aten::tanh_backward"):
        model(x).sum().backward()
    with simulator.fault("aten::_to_copy"):
        model(x)


def views():
    x = torch.randn(6, 8).to("sim")
    torch.sin(x.t()[1::2])
    torch.sin(x[2].expand(5, 8))
    torch.sin(x.unfold(1, 3, 1))
    torch.sin(x[:0])
    torch.sin(x[3, 4])
    x[1:, ::3].sin_()
    torch.sin(x[:, 5], out=torch.empty(0, device="sim"))


def side_stream():
    x = torch.randn(64).to("sim")
    with torch.Stream("sim"):
        # Nothing waits for this stream, so only a copy on it can find these values.
        x.cos().cos()


def non_blocking():
    pinned = torch.randn(64).pin_memory()
    x = pinned.to("sim", non_blocking=True)  # non-blocking
    back = x.to("cpu", non_blocking=True)  # non-blocking
    x.copy_(torch.randn(64), non_blocking=True)  # non-blocking
    torch.empty(64, pin_memory=True).copy_(x, non_blocking=True)  # non-blocking
    torch.accelerator.synchronize()
    return torch.equal(back, pinned)


def widening():
    torch.randn(64).to("sim").double()


def fallback():
    x = torch.randn(64).to("sim")
    # The first reaches the fallback through its `out` form, the second directly.
    x.erf().erf()
    x.flip(0)


def hf32():
    """A product on 11-bit inputs, first undeclared and then declared as torch_npu does it."""

    def kernel(a, b):
        a, b = ((x.cpu().view(torch.int32) + 0x800 & ~0xFFF).view(torch.float32) for x in (a, b))
        return (a @ b).to("sim")

    x = torch.randn(64, 64).to("sim")
    torch.sim.matmul = types.SimpleNamespace()
    with overridden("mm", kernel, "PrivateUse1"):
        for allowed in (False, True):
            torch.sim.matmul.allow_hf32 = allowed
            x.mm(x)


def faulty_and_overflowing():
    x = torch.linspace(1, 2, 12).view(3, 4).to("sim")
    with simulator.fault("aten::tanh"):
        result = x.t().tanh()
    (x * 100).exp().sum()
    return result.cpu().max().item()


def downloads():
    x = torch.full((4,), 1e6, device="sim")
    for non_blocking in (False, True):
        for dtype in (torch.float32, torch.float16):
            x.to("cpu", dtype, non_blocking)


def graph():
    x, recorder = torch.ones(2, device="sim"), torch.sim.SIMGraph()
    recorder.capture_begin()
    x.abs()
    recorder.capture_end()
    recorder.replay()


def on_host():
    torch.randn(64).sinh()


def sudden_exit():
    x = torch.randn(64).to("sim")
    for _ in range(20):
        x = x.sin()
    with simulator.fault("aten::cos"):
        x.cos()
    os._exit(0)


if __name__ == "__main__":
    print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
