"""Four seeded training steps for benchmarks, in plain PyTorch.

``WORKLOADS[name](device, scale)`` builds a model and one batch, and returns a function that runs
one training step on them: forward, backward, optimizer. ``scale`` multiplies the batch, so the
tensors grow while the number of operator calls stays the same.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SEED = 0

Step = Callable[[], None]


def training_step(loss: Callable[[], Tensor], optimizer: torch.optim.Optimizer) -> Step:
    def step() -> None:
        optimizer.zero_grad(set_to_none=True)
        loss().backward()
        optimizer.step()

    return step


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


class _DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.RMSNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width, eps=1e-6)
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        batch, length, width = x.shape
        qkv = self.qkv(self.attention_norm(x)).view(batch, length, 3, self.heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)
        q, k = _rotate(q, cos, sin), _rotate(k, cos, sin)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).reshape(batch, length, width))
        h = self.mlp_norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class _Decoder(nn.Module):
    def __init__(self, vocab: int, width: int, heads: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocab, width)
        self.blocks = nn.ModuleList(_DecoderBlock(width, heads, hidden) for _ in range(layers))
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.head = nn.Linear(width, vocab, bias=False)

    def forward(self, tokens: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x, cos, sin)
        return self.head(self.norm(x))


def gpt(device: torch.device, scale: int) -> Step:
    """A bf16 decoder (RMSNorm, rotary positions, SDPA, SwiGLU) trained with AdamW."""
    torch.manual_seed(SEED)
    vocab, width, heads, length = 8192, 512, 8, 256
    model = _Decoder(vocab, width, heads, hidden=1408, layers=4).to(device, torch.bfloat16)
    text = torch.randint(vocab, (4 * scale, length + 1))
    tokens, targets = text[:, :-1].contiguous().to(device), text[:, 1:].flatten().to(device)
    head_width = width // heads
    frequencies = 10000.0 ** (-torch.arange(0, head_width, 2) / head_width)
    angles = torch.outer(torch.arange(length), frequencies).repeat(1, 2)
    cos, sin = angles.cos().to(device, torch.bfloat16), angles.sin().to(device, torch.bfloat16)

    def loss() -> Tensor:
        return F.cross_entropy(model(tokens, cos, sin).flatten(0, 1).float(), targets)

    return training_step(loss, torch.optim.AdamW(model.parameters(), lr=3e-4))


def _conv_norm(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class _ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _conv_norm(inputs, outputs, 3, stride)
        self.second = _conv_norm(outputs, outputs, 3, 1)
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else _conv_norm(inputs, outputs, 1, stride)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        out = self.second(self.relu(self.first(x)))
        out += self.shortcut(x)
        return self.relu(out)


def convnet(device: torch.device, scale: int) -> Step:
    """An fp32 residual network with batch norm and in-place ReLU, trained with momentum SGD."""
    torch.manual_seed(SEED)
    classes = 100
    model = nn.Sequential(
        _conv_norm(3, 32, 3, 1),
        nn.ReLU(inplace=True),
        _ResidualBlock(32, 32, 1),
        _ResidualBlock(32, 64, 2),
        _ResidualBlock(64, 128, 2),
        _ResidualBlock(128, 256, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(256, classes),
    ).to(device)
    images = torch.randn(16 * scale, 3, 64, 64).to(device)
    labels = torch.randint(classes, (16 * scale,)).to(device)

    def loss() -> Tensor:
        return F.cross_entropy(model(images), labels)

    return training_step(loss, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9))


class _UnrolledLstm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(width, 4 * width)
        self.from_state = nn.Linear(width, 4 * width, bias=False)

    def forward(self, sequence: list[Tensor]) -> Tensor:
        state = cell = torch.zeros_like(sequence[0])
        for x in sequence:
            gates = self.from_input(x) + self.from_state(state)
            write, keep, candidate, read = gates.chunk(4, dim=-1)
            cell = torch.sigmoid(keep) * cell + torch.sigmoid(write) * torch.tanh(candidate)
            state = torch.sigmoid(read) * torch.tanh(cell)
        return state


def small_ops(device: torch.device, scale: int) -> Step:
    """Thousands of tiny fp32 operators: an unrolled LSTM cell, trained with SGD."""
    torch.manual_seed(SEED)
    batch, width, length = 32 * scale, 64, 48
    model = _UnrolledLstm(width).to(device)
    sequence = [torch.randn(batch, width).to(device) for _ in range(length)]
    target = torch.randn(batch, width).to(device)

    def loss() -> Tensor:
        return F.mse_loss(model(sequence), target)

    return training_step(loss, torch.optim.SGD(model.parameters(), lr=0.01))


def large_tensors(device: torch.device, scale: int) -> Step:
    """A few bf16 elementwise, norm and softmax operators on 64 MiB tensors, trained with SGD."""
    torch.manual_seed(SEED)
    rows, width = 8192 * scale, 4096
    norm = nn.LayerNorm(width).to(device, torch.bfloat16)
    x = torch.randn(rows, width, dtype=torch.bfloat16).to(device)

    def loss() -> Tensor:
        weights = F.softmax(F.gelu(norm(x)), dim=-1)
        return -(weights * x).sum(dim=-1).mean()

    return training_step(loss, torch.optim.SGD(norm.parameters(), lr=0.01))


WORKLOADS: dict[str, Callable[[torch.device, int], Step]] = {
    "gpt": gpt,
    "convnet": convnet,
    "small_ops": small_ops,
    "large_tensors": large_tensors,
}
