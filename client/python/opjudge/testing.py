"""For tests of kernels: an `assert_close` that needs no tolerances, and a pytest fixture."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pytest
import torch
from torch.utils._pytree import tree_map_only

from opjudge._compare import compare
from opjudge._judge import Judge
from opjudge._verdict import raise_first_failure

__all__ = ["assert_close", "judged"]


def _evaluate(function: Callable[..., Any], args: Sequence[object], *, raised: bool) -> Any:
    def on_cpu(tensor: torch.Tensor) -> torch.Tensor:
        copy = tensor.detach().to("cpu", copy=True)
        if raised and (copy.is_floating_point() or copy.is_complex()):
            return copy.to(torch.complex128 if copy.is_complex() else torch.float64)
        return copy

    return function(*tree_map_only(torch.Tensor, on_cpu, tuple(args)))


def _leaves(value: Any, name: str = "output") -> dict[str, Any]:
    if not isinstance(value, Mapping | tuple | list):
        return {} if value is None else {name: value}
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return {k: v for key, item in items for k, v in _leaves(item, f"{name}[{key!r}]").items()}


def assert_close(
    actual: Any,
    expected: Any,
    args: Sequence[object] = (),
    *,
    op: torch._ops.OpOverload[Any, Any] | str | None = None,
) -> None:
    """Asserts that `actual` is as near to `expected` as a healthy kernel's result would be.

    Args:
        actual: a tensor, or tuples, lists and dicts of them.
        expected: the right answer, best in a higher precision. Better still, a function that gives
            it for `args`: that runs on the CPU in float64, and again in the arguments' own dtypes
            to show how wrong a healthy kernel is.
        args: the arguments of that function. It gets copies.
        op: the operator that the kernel is most like, as for `compare`.

    Raises:
        AssertionError: with the verdict's sentence, also if the tensors cannot be judged.
    """
    __tracebackhide__ = True
    baseline = None
    if callable(expected):
        baseline = _evaluate(expected, args, raised=False)
        expected = _evaluate(expected, args, raised=True)
    elif len(args) > 0:
        raise TypeError("args are for a function, but expected is a value")
    references = _leaves(expected)
    baselines = _leaves(baseline)
    tensors = _leaves(actual)
    if not tensors or tensors.keys() != references.keys():
        raise AssertionError(f"the outputs are {list(tensors)}, but should be {list(references)}")
    for name, tensor in tensors.items():
        verdict = compare(tensor, references[name], baselines.get(name), op=op)
        if verdict.status != "pass":
            raise AssertionError(
                f"in {name}, {verdict.reason}" if len(tensors) > 1 else verdict.reason
            )


@functools.cache
def _shared_judge() -> Judge:
    return Judge()


@pytest.fixture
def judged() -> Iterator[Judge]:
    """Judges every operator call of the test. It is an error if one fails, or none is judged."""
    __tracebackhide__ = True
    judge = _shared_judge()
    # `verdicts` would copy those of all earlier tests each time.
    earlier = len(judge._wait_and_read())
    with judge.capture():
        yield judge
    verdicts = judge._wait_and_read()[earlier:]
    raise_first_failure(verdicts)
    if all(verdict.status == "skip" for verdict in verdicts):
        raise AssertionError("no call of the test was judged")
