"""Puts the arguments of `Judge.check` into the plain form that the extension reads."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import torch

# Operator, (name, value, value after the call) for each argument, results, allow_tf32, standard.
Claim = tuple[str, list[tuple[str, object, object]], list[object], bool, str | None]

_ENUMS = (torch.dtype, torch.layout, torch.memory_format)


def _plain(value: object) -> object:
    """A tensor becomes an address, so the caller must keep it alive."""
    if isinstance(value, torch.Tensor):
        return ("tensor", value._cdata)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, _ENUMS):
        return (type(value).__name__, str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return ("device", value.type)
    if value is None or isinstance(value, bool | int | float | complex | str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # as NumPy's bool
        return _plain(value.item())
    if isinstance(value, torch.Generator):
        return None
    raise TypeError(f"an operator neither takes nor returns a {type(value).__name__}")


def _local_schema(name: str) -> torch.FunctionSchema | None:
    base, _, overload = name.partition(".")
    schemas = torch._C._jit_get_schemas_for_operator(base) if "::" in base else []
    return next((schema for schema in schemas if schema.overload_name == overload), None)


def _results(result: object, schema: torch.FunctionSchema | None) -> list[object]:
    """One item for each return. Only a schema tells several returns from one that is a list."""
    if schema is not None and len(schema.returns) == 1:
        return [result]
    if isinstance(result, list | tuple):
        return list(result)
    return [] if result is None else [result]


def make_claim(
    op: torch._ops.OpOverload[Any, Any] | str,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    result: object,
    mutated: Mapping[int | str, object],
    allow_tf32: bool,
    standard: str | None,
) -> Claim:
    schema: torch.FunctionSchema | None
    if isinstance(op, torch._ops.OpOverload):
        name, schema = op.name(), op._schema
    elif isinstance(op, str):
        name = op.removesuffix(".default")
        schema = _local_schema(name)
    else:
        raise TypeError(f"op must be an overload, such as torch.ops.aten.add.Tensor, not {op!r}")
    if isinstance(args, torch.Tensor):
        raise TypeError("args must be a list or tuple of the arguments, not one tensor")

    formals = [argument.name for argument in schema.arguments] if schema else []
    unclaimed = dict(mutated)

    def after(key: int | str) -> object:
        """`mutated` may name an argument either way, whichever way it was passed."""
        keys = [key]
        if isinstance(key, int) and key < len(formals):
            keys.append(formals[key])
        elif key in formals:
            keys.append(formals.index(key))
        return next((_plain(unclaimed.pop(k)) for k in keys if k in unclaimed), None)

    arguments = [("", _plain(value), after(index)) for index, value in enumerate(args)]
    arguments += [(key, _plain(value), after(key)) for key, value in kwargs.items()]
    if unclaimed:
        raise ValueError(f"mutated names {list(unclaimed)}, which the call has no argument for")
    results = [_plain(item) for item in _results(result, schema)]
    return name, arguments, results, allow_tf32, standard
