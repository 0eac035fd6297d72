"""Makes up a tensor from a dump's statistics."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opjudge.msprobe._offline.skip import Skip


def _finite_range(record: Mapping[str, Any]) -> tuple[float, float]:
    """A bound that NaN or infinity hides is put at an ordinary distance from the other."""
    low, high = (record.get(f"{key}_except_inf_nan", record[key]) for key in ("Min", "Max"))
    has_low, has_high = (isinstance(x, int | float) and math.isfinite(x) for x in (low, high))
    if has_low and has_high:
        return low, high
    if has_low:
        return low, max(low / 2, low + 1)
    if has_high:
        return min(high / 2, high - 1), high
    return -1.0, 1.0


def _floats(
    record: Mapping[str, Any], count: int, dtype: torch.dtype, generator: torch.Generator
) -> torch.Tensor:
    low, high = _finite_range(record)
    working = torch.float64 if dtype == torch.float64 else torch.float32
    share = torch.rand(count, dtype=working, generator=generator)
    # The range itself may be too wide for the dtype.
    values = (1 - share).mul_(low).add_(share.mul_(high)).clamp_(low, high)
    values[0] = record["Min"] if math.isinf(record["Min"]) else low
    values[-1] = record["Max"] if math.isinf(record["Max"]) else high
    if math.isnan(record["Max"]):
        values[1 if count > 2 else 0] = math.nan
    return values


def _integers(
    record: Mapping[str, Any], count: int, dtype: torch.dtype, generator: torch.Generator
) -> torch.Tensor:
    # Older releases write the bounds as floats, which may have rounded them out of range.
    limits = torch.iinfo(torch.uint8 if dtype == torch.bool else dtype)
    largest = min(limits.max, torch.iinfo(torch.int64).max - 1)
    low, high = (min(max(int(record[key]), limits.min), largest) for key in ("Min", "Max"))
    values = torch.randint(low, high + 1, (count,), generator=generator)
    if dtype != torch.bool:
        values[0], values[-1] = low, high
    return values


def synthesise(
    record: Mapping[str, Any], shape: Sequence[int], dtype: torch.dtype, generator: torch.Generator
) -> torch.Tensor:
    """Uniform values that reach both bounds, on the CPU."""
    count = math.prod(shape)
    if count == 0:
        return torch.empty(shape, dtype=dtype)
    if dtype.is_complex:
        raise Skip("statistics do not describe a complex tensor; dump with the task `tensor`")
    if not all(isinstance(record.get(key), int | float) for key in ("Min", "Max")):
        raise Skip("a tensor has no Min and Max in the dump; dump with the task `tensor`")
    draw = _floats if dtype.is_floating_point else _integers
    return draw(record, count, dtype, generator).to(dtype).view(shape)
