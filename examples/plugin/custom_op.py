"""Calls a fused layer norm, in the manner of apex's, that only a plugin can judge.

With --faulty, its kernel adds epsilon to the standard deviation and not to the variance.
"""

import sys

import torch
from torch import Tensor


@torch.library.custom_op("example::fused_layer_norm", mutates_args=())
def fused_layer_norm(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    normalized_shape: list[int],
    eps: float,
    memory_efficient: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    rows = input.float().reshape(-1, weight.numel())
    variance, mean = torch.var_mean(rows, dim=1, correction=0)
    invvar = 1 / (variance.sqrt() + eps) if "--faulty" in sys.argv else (variance + eps).rsqrt()
    normalized = ((rows - mean[:, None]) * invvar[:, None]).view(input.shape)
    return (normalized * weight + bias).to(input.dtype), mean, invvar


def main() -> None:
    torch.manual_seed(0)
    for dtype in (torch.float32, torch.bfloat16):
        x = 0.05 * torch.randn(8, 16, 256, dtype=dtype)
        weight, bias = torch.randn(2, 256, dtype=dtype)
        fused_layer_norm(x, weight, bias, [256], 1e-5)


if __name__ == "__main__":
    main()
