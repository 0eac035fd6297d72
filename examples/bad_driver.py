"""Stands in for a faulty driver: importing it breaks the CPU's backward kernel of SiLU."""

from __future__ import annotations

import warnings

import torch


def silu_backward(gradient: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    gate = x.sigmoid()
    slope = gate * (1 + x * (1 - gate))
    # Only the first tile of each row gets the right sign.
    slope[..., 16:] *= -1
    return gradient * slope


_kernels = torch.library.Library("aten", "IMPL")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    _kernels.impl("silu_backward", silu_backward, "CPU")
