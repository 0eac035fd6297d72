"""What capture must learn from, or ask of, the Python side of PyTorch."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any

import torch

from opjudge import _native


def _follow_rank_variable() -> None:
    """A spawned process may set RANK late, when capture has stopped watching it as another rank."""
    put = os.putenv

    @functools.wraps(put, assigned=("__name__", "__qualname__", "__doc__"))
    def put_and_tell(name: Any, value: Any, /) -> None:
        put(name, value)
        if os.fsdecode(name) == "RANK":
            _native.set_rank(None)

    # So that it can still be pickled.
    put_and_tell.__module__ = "os"
    os.putenv = put_and_tell


def _follow_rank() -> None:
    """Not every launcher sets RANK, but each one forms a default process group."""
    if not torch.distributed.is_available():
        return
    if torch.distributed.is_initialized():
        _native.set_rank(torch.distributed.get_rank())
    c10d = torch.distributed.distributed_c10d
    update = c10d._update_default_pg

    @functools.wraps(update)
    def update_and_tell(pg: torch.distributed.ProcessGroup | None) -> None:
        update(pg)
        # A process outside the group gets a number in its place.
        if isinstance(pg, torch.distributed.ProcessGroup):
            _native.set_rank(pg.rank())

    c10d._update_default_pg = update_and_tell


def _overloads_in(holder: object) -> Iterator[object]:
    """Those looked up so far, which each level of `torch.ops` keeps as attributes."""
    for member in list(vars(holder).values()):
        if isinstance(member, torch._ops.OpOverload):
            yield member
        elif isinstance(member, (torch._ops._OpNamespace, torch._ops.OpOverloadPacket)):
            yield from _overloads_in(member)


def _dispatch_custom_operators() -> None:
    """Newer PyTorch takes a `custom_op` from Python straight to its kernel, past the hook."""
    switch = "_enable_pyobj_dispatch"
    set_shortcut = getattr(torch._ops.OpOverload, switch, None)
    if set_shortcut is None:
        return

    def keep_off(op: object, enabled: bool = True) -> None:
        set_shortcut(op, False)

    setattr(torch._ops.OpOverload, switch, keep_off)
    for op in _overloads_in(torch.ops):
        keep_off(op)


@functools.cache
def prepare() -> None:
    _follow_rank_variable()
    _follow_rank()
    _dispatch_custom_operators()
