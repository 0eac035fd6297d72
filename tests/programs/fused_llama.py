"""Two steps of a Llama-style model in bfloat16, on the simulated device's fused operators.

An argument names an operator to make faulty.
"""

import sys
from pathlib import Path

import torch
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[1]))

from simulator import npu

VOCABULARY, WIDTH, HEADS, LENGTH = 128, 128, 4, 48


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x):
        return npu.ops.npu_rms_norm(x, self.weight)[0]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH, False), nn.Linear(WIDTH, WIDTH, False)
        size = WIDTH // HEADS
        angles = torch.outer(torch.arange(LENGTH), 1e4 ** -(torch.arange(0, size, 2) / size))
        self.register_buffer("cos", angles.repeat(1, 1, 1, 2).cos())
        self.register_buffer("sin", angles.repeat(1, 1, 1, 2).sin())
        self.register_buffer("mask", torch.ones(LENGTH, LENGTH).triu(1).bool())

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        q, k = (npu.ops.npu_rotary_mul(part, self.cos, self.sin) for part in (q, k))
        options = {"atten_mask": self.mask, "scale": q.size(-1) ** -0.5}
        attended = npu.ops.npu_fusion_attention(q, k, v, HEADS, "BNSD", **options)[0]
        return self.out(attended.transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.attention, self.mlp_norm = Norm(), Attention(), Norm()
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH, False), nn.Linear(2 * WIDTH, WIDTH, False)

    def forward(self, x):
        x = x + self.attention(self.attention_norm(x))
        return x + self.down(npu.ops.npu_swiglu(self.up(self.mlp_norm(x))))


torch.manual_seed(0)
model = nn.Sequential(
    nn.Embedding(VOCABULARY, WIDTH), Layer(), Layer(), Norm(), nn.Linear(WIDTH, VOCABULARY, False)
)
model.bfloat16().to("sim")
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(VOCABULARY, (2, LENGTH)).to("sim")
with npu.fault("".join(sys.argv[1:])):
    for _ in range(2):
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            model(tokens).flatten(0, 1).float(), tokens.flatten()
        ).backward()
        optimizer.step()
