"""The two yardsticks for the time it takes to judge every operator call of a step.

``inline`` is how the fastest existing live checkers work: a dispatch mode replays each call
in raised precision inside the training process and compares with a fixed tolerance. It has no
transport, no metrics and no store. ``floor`` is the same without the comparison: the cost of
the step plus the replays, which any checker that replays every call has to pay.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

RAISED = {torch.bfloat16: torch.float32, torch.float16: torch.float32, torch.float32: torch.float64}
TOLERANCE = {torch.bfloat16: 1.6e-2, torch.float16: 1e-3, torch.float32: 1e-4}


def computes_values(op: torch._ops.OpOverload) -> bool:
    """False for views, uninitialised results, random draws and profiler markers."""
    return not (
        op.namespace != "aten"
        or op.is_view
        or "empty" in op.name()
        or "_unsafe_view" in op.name()
        or (torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name())
    )


class InlineChecker(TorchDispatchMode):
    def __init__(self, replay_device: torch.device, compare: bool) -> None:
        super().__init__()
        self.replay_device = replay_device
        self.compare = compare
        self.replayed = self.unreplayable = self.alarms = 0

    def _raise(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            dtype = RAISED.get(value.dtype, value.dtype)
            return value.to(self.replay_device, dtype, copy=True)
        if isinstance(value, torch.device):
            return self.replay_device
        return RAISED.get(value, value) if isinstance(value, torch.dtype) else value

    def _differs(self, result: Any, reference: Any) -> bool:
        for got, want in zip(tree_leaves(result), tree_leaves(reference), strict=False):
            if isinstance(got, torch.Tensor) and isinstance(want, torch.Tensor):
                tolerance = TOLERANCE.get(got.dtype, 0.0)
                if got.shape != want.shape:
                    return True
                if not torch.allclose(got.to(want), want, tolerance, tolerance, equal_nan=True):
                    return True
        return False

    def __torch_dispatch__(
        self,
        op: torch._ops.OpOverload,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if not computes_values(op):
            return op(*args, **kwargs)
        raised_args, raised_kwargs = tree_map(self._raise, (args, kwargs))
        result = op(*args, **kwargs)
        try:
            reference = op(*raised_args, **raised_kwargs)
        except RuntimeError:
            self.unreplayable += 1
            return result
        self.replayed += 1
        if self.compare:
            in_place = result is None
            self.alarms += self._differs(
                args[0] if in_place else result, raised_args[0] if in_place else reference
            )
        return result
