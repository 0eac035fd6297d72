"""Operands of fused attention, and the results that PyTorch gives for them on the CPU."""

import math
import re
from pathlib import Path

import torch
from torch.nn import functional

aten = torch.ops.aten
FUSION = "npu::npu_fusion_attention"
INFER = "npu::npu_fused_infer_attention_score"
CAUSAL = torch.ones(2048, 2048, dtype=torch.bool).triu(1)
STATE = torch.zeros((), dtype=torch.long)
SCALE = 0.25
FLASH = aten._flash_attention_forward, aten._flash_attention_backward
EFFICIENT = aten._efficient_attention_forward, aten._efficient_attention_backward
CUDNN = aten._cudnn_attention_forward, aten._cudnn_attention_backward


def inputs(rows, columns, batch=2, heads=4, key_heads=2, size=16):
    return torch.randn(batch, heads, rows, size), *torch.randn(2, batch, key_heads, columns, size)


def band(rows, columns, low=-math.inf, high=math.inf):
    distance = torch.arange(columns) - torch.arange(rows)[:, None]
    return torch.zeros(rows, columns).masked_fill((distance < low) | (distance > high), -math.inf)


def attend(q, k, v, mask, bias=None):
    """The output, the log-sum-exp, an incoming gradient and the inputs' gradients, via float64."""
    leaves = [x.double().requires_grad_() for x in (q, k, v, bias) if x is not None]
    q, k, v = leaves[:3]
    mask = mask.double() + sum(leaves[3:])
    out = functional.scaled_dot_product_attention(q, k, v, mask, scale=SCALE, enable_gqa=True)
    scores = SCALE * q @ k.repeat_interleave(q.size(1) // k.size(1), 1).mT + mask
    grad = torch.randn(out.shape)
    grads = torch.autograd.grad(out, leaves, grad.double())
    return [x.detach().float() for x in (out, scores.logsumexp(-1), grad, *grads)]


def bsnd(x):
    return x.transpose(1, 2)


def tnd(parts):
    return torch.cat([bsnd(part)[0] for part in parts])


def repeated(statistic):
    return statistic[..., None].repeat_interleave(8, -1)


def fusion(q, k, v, **options):
    shape = {"head_num": q.size(1), "input_layout": "BNSD"}
    return {"query": q, "key": k, "value": v} | shape | options


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
