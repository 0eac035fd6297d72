"""What capture must learn from, or ask of, the Python side of PyTorch."""

from __future__ import annotations

import functools

import torch

from opjudge import _native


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
        if pg is not None and pg != c10d.GroupMember.NON_GROUP_MEMBER:
            _native.set_rank(pg.rank())

    c10d._update_default_pg = update_and_tell


@functools.cache
def prepare() -> None:
    _follow_rank()
