"""Fits a product of two inputs. With `--bad-driver`, one kernel is wrong, and the loss stalls."""

from __future__ import annotations

import importlib
import sys

import torch
from torch import nn


def main() -> None:
    if "--bad-driver" in sys.argv:
        importlib.import_module("bad_driver")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    inputs = torch.randn(256, 8)
    targets = inputs[:, :1] * inputs[:, 1:2]
    for step in range(101):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        torch.autograd.backward(loss)
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
