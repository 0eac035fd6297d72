"""Trains a small model for two steps, with a GELU that is 2% too large."""

import warnings

import torch
from torch import nn


def gelu(x, approximate="none"):
    return torch.ops.aten.gelu.out(x, approximate=approximate, out=torch.empty_like(x)) * 1.02


library = torch.library.Library("aten", "IMPL")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    library.impl("gelu", gelu, "CPU")

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 4))
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(torch.randn(8, 16)), torch.randint(4, (8,))).backward()
    optimizer.step()
