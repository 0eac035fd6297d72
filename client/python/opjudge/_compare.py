"""Has tensors compared by a private server, with no replay."""

from __future__ import annotations

import os
import threading
from typing import Any

import torch

from opjudge import _native
from opjudge._claim import Claim, make_claim
from opjudge._judge import Judge
from opjudge._verdict import Verdict

# A server keeps its verdicts in temporary files, which only a fresh one is rid of.
_CALLS_PER_SERVER = 100_000


class _ForgetfulJudge(Judge):
    # This also keeps it private, whatever OPJUDGE_SERVER says.
    _AGENT_FLAGS = ("--workers=1",)

    def decide(self, claim: Claim) -> Verdict:
        verdict = self._submit(claim)
        self._verdicts.clear()
        return verdict


class _Comparer:
    """Starts its judge when it first needs one."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._judge: _ForgetfulJudge | None = None
        self._calls = 0

    def decide(self, claim: Claim) -> Verdict:
        with self._lock:
            if self._judge is None or self._calls == _CALLS_PER_SERVER:
                self._judge, self._calls = _ForgetfulJudge(), 0
            self._calls += 1
            try:
                return self._judge.decide(claim)
            except _native.Error:
                self._judge = None
                raise


_comparer = _Comparer()


def compare(
    actual: torch.Tensor,
    reference: torch.Tensor,
    baseline: torch.Tensor | None = None,
    standard: str = "calibrated",
    op: torch._ops.OpOverload[Any, Any] | str | None = None,
) -> Verdict:
    """Judges a tensor against a reference that the caller has computed.

    Args:
        actual: the output to judge.
        reference: the right answer, best in a higher precision.
        baseline: a healthy kernel's answer in the output's precision; msprobe's peer.
        standard: the rule to judge by.
        op: what computed it: an overload, or a name such as "aten::mm" or "Torch.matmul".

    Returns:
        The verdict, whose one output has all of msprobe's metrics.

    Raises:
        ValueError: if there is no such standard.
    """
    tensors = {"actual": actual, "reference": reference}
    if baseline is not None:
        tensors["baseline"] = baseline
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} must be a tensor, not a {type(tensor).__name__}")
    if isinstance(op, torch._ops.OpOverload):
        op = op.name()
    elif isinstance(op, torch._ops.OpOverloadPacket):
        op = op._qualified_op_name
    elif not isinstance(op, str | None):
        raise TypeError(f"op must be an overload or a name, such as 'aten::mm', not {op!r}")
    kwargs = {"reference": reference, "baseline": baseline, "op": op}
    return _comparer.decide(make_claim("opjudge::compare", (), kwargs, actual, {}, False, standard))
