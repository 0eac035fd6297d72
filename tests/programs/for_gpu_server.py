"""Healthy training on the CPU, then right and wrong calls on the simulated accelerator."""

import sys
from pathlib import Path

import torch
from torch import nn

sys.path.append(str(Path(__file__).parents[1]))

import simulator

torch.manual_seed(0)
for dtype in (torch.float32, torch.bfloat16):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Flatten(2),
        nn.LayerNorm(49),
        nn.Linear(49, 64),
        nn.GELU(),
        nn.Flatten(),
    ).to(dtype)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    for _ in range(3):
        optimizer.zero_grad()
        scores = model(torch.randn(4, 3, 16, 16, dtype=dtype))
        nn.functional.cross_entropy(scores, torch.arange(4)).backward()
        optimizer.step()

x = torch.randn(64, 64).to("sim")
for op, call in {"tanh": x.tanh, "mm": lambda: x.mm(x), "mul": lambda: x * x}.items():
    call()
    call()
    with simulator.fault(f"aten::{op}"):
        call()
