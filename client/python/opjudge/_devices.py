"""What only the Python side of PyTorch knows of accelerators."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from opjudge import _native


def _around(
    owner: type, method: str, before: Callable[[], None], after: Callable[[bool], None]
) -> None:
    """`after` is told whether the method returned."""
    original = getattr(owner, method)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        before()
        returned = False
        try:
            result = original(*args, **kwargs)
            returned = True
            return result
        finally:
            after(returned)

    setattr(owner, method, wrapper)


def _watch_graph(graph: type) -> None:
    """A graph's replay launches its kernels without the dispatcher."""
    _around(graph, "capture_begin", _native.drain, _native.set_recording_graph)
    _around(graph, "capture_end", lambda: None, lambda _: _native.set_recording_graph(False))
    _around(graph, "replay", lambda: _native.count_region("graph replays"), lambda _: None)


def _watch_graphs_of(backend: str) -> None:
    for name in ("Graph", f"{backend.upper()}Graph"):
        if graph := getattr(getattr(torch, backend, None), name, None):
            _watch_graph(graph)


def _watch_graphs_of_later_backends() -> None:
    """A vendor's package, such as torch_npu, may be imported when capture has begun."""
    register = torch._register_device_module

    @functools.wraps(register)
    def register_and_watch(device_type: str, module: ModuleType) -> None:
        register(device_type, module)
        _watch_graphs_of(device_type)

    torch._register_device_module = register_and_watch


def _read_hf32(_: None) -> tuple[bool, bool]:
    backend = getattr(torch, torch._C._get_privateuse1_backend_name(), None)
    matmul, conv = (getattr(backend, family, None) for family in ("matmul", "conv"))
    return bool(getattr(matmul, "allow_hf32", False)), bool(getattr(conv, "allow_hf32", False))


@functools.cache
def prepare() -> None:
    _native.watch_hf32(_read_hf32)
    # Asking CUDA whether it is available would initialise it, which forked ranks cannot survive.
    if any(backend.device_count() for backend in (torch.cuda, torch.xpu)):
        _native.declare_accelerator()
    for backend in ("accelerator", "cuda", "xpu", torch._C._get_privateuse1_backend_name()):
        _watch_graphs_of(backend)
    _watch_graphs_of_later_backends()
