"""A script as msprobe's users have them, but for its import: CONFIG STEPS [--faulty]."""

import contextlib
import sys

import torch
from torch.nn import functional

from opjudge.msprobe import PrecisionDebugger, seed_all

if __package__:
    from .faults import faulty_tanh
else:
    from faults import faulty_tanh


def train(config, steps, faulty=False, **arguments):
    """A step's forward has linear.0, gelu.0, linear.1, tanh.0, matmul.0 and mean.0."""
    seed_all()
    debugger = PrecisionDebugger(config, **arguments)
    first, second = torch.nn.Linear(8, 16), torch.nn.Linear(16, 4)
    x, last = torch.randn(5, 8), torch.randn(4, 3)
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.1)
    with faulty_tanh() if faulty else contextlib.nullcontext():
        for _ in range(steps):
            debugger.start()
            loss = torch.matmul(torch.tanh(second(functional.gelu(first(x)))), last).mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            debugger.stop()
            debugger.step()
    return loss.item()


if __name__ == "__main__":
    train(sys.argv[1], int(sys.argv[2]), "--faulty" in sys.argv)
