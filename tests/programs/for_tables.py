"""Calls of each of msprobe's standards. With an argument, some of their kernels are wrong."""

import contextlib
import sys

import torch
from faults import faulty_tanh, overridden


def wrong_maximum(a, b):
    return torch.fmax(a, b).nextafter(a.new_tensor(9))


def wrong_sine(x):
    return torch.sin(x, out=torch.empty_like(x)).index_fill_(0, torch.tensor(0), torch.nan)


torch.manual_seed(0)
x, y = torch.randn(2, 32, 32)
images, filters = torch.randn(1, 4, 8, 8), torch.randn(4, 4, 3, 3)
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    a, b = x.to(dtype), y.to(dtype)
    a @ b, a * b, a * 1e-4, a.relu(), a.softmax(0), a.sum(), a.topk(3), a.argmax(1)
    a.masked_fill(b > 0, -torch.inf) + b
    torch.full_like(a, 0.1)
    torch.native_dropout(a, 0.5, True)
    torch.conv2d(images.to(dtype), filters.to(dtype))
x.double().exp()

with contextlib.ExitStack() as faults:
    if len(sys.argv) > 1:
        faults.enter_context(faulty_tanh())
        faults.enter_context(overridden("maximum", wrong_maximum))
        faults.enter_context(overridden("sin", wrong_sine))
    x.tanh(), x.maximum(y), x.sin()
