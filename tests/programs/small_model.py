"""A model with a single tanh, so that a fault in that kernel has one right place."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, saturates):
        super().__init__()
        self.linear = nn.Linear(16, 16)
        self.saturates = saturates

    def forward(self, x):
        x = self.linear(x)
        if self.saturates:
            return torch.tanh(x)
        return torch.sigmoid(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block(saturates=index == 1) for index in range(3))

    def forward(self, x, call=lambda block, x: block(x)):
        for block in self.blocks:
            x = call(block, x)
        return x.square().mean()


def build():
    torch.manual_seed(0)
    return Model()


def batch(seed=0):
    """Draws no random numbers, so that each call has a verdict that needs no generator."""
    return torch.arange(seed, seed + 128.0).sin().view(8, 16)
