"""Loads a dump's real tensors."""

from __future__ import annotations

import os
from pathlib import Path

import torch

from opjudge.msprobe._offline.skip import Skip


class TensorFiles:
    def __init__(self, dump: Path, dump_data_dir: str) -> None:
        self._root = Path(os.path.realpath(dump.parent))
        self._folder = self._root / "dump_tensor_data"
        if dump_data_dir and not self._folder.exists():
            named = Path(os.path.realpath(self._root / dump_data_dir))
            self._folder = named if named.is_relative_to(self._root) else self._folder

    def load(self, name: str) -> torch.Tensor:
        """As weights only, and only from inside the dump's folder."""
        path = Path(os.path.realpath(self._folder / name))
        if not path.is_relative_to(self._root):
            problem = "lies outside the dump's folder; put the file itself in dump_tensor_data"
        elif not path.is_file():
            problem = "is missing; copy dump_tensor_data along with dump.json"
        elif (tensor := _read(path)) is None:
            problem = "is unreadable, or holds something other than one tensor; dump it again"
        else:
            return tensor
        raise Skip(f"the tensor file {name} {problem}", incomplete=True)


def _read(path: Path) -> torch.Tensor | None:
    try:
        if path.suffix == ".npy":
            import numpy

            return torch.from_numpy(numpy.load(path, allow_pickle=False))
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # noqa: BLE001 - its text would advise to load the file unsafely
        return None
    return content.detach() if isinstance(content, torch.Tensor) else None
