"""Applies `scope` and `list`, which go by names such as `Functional.linear.0.forward`.

Only the Python API knows those names, so the APIs that the two keys could mean are wrapped from
`start()` to `stop()`. Without either key nothing is.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from opjudge._native import Error

Capture = Callable[[], contextlib.AbstractContextManager[None]]

_DIRECTIONS = ("forward", "backward")
# msprobe names the calls inside these, and not them.
_TRANSPARENT = ("multi_head_attention_forward", "backward")
# What is called from here is the inside of another API.
_API_MODULES = ("torch.nn.functional", "torch.functional", "torch._tensor")


def _apis() -> Iterator[tuple[str, object, str]]:
    """Each with its name's first two parts, its owner and its attribute."""
    known = torch.overrides.get_testing_overrides()
    owners = {"Functional": torch.nn.functional, "Torch": torch, "Tensor": torch.Tensor}
    for prefix, owner in owners.items():
        names = dir(owner) if isinstance(owner, type) else list(vars(owner))
        for name in names:
            member = getattr(owner, name, None)
            if callable(member) and member in known and name not in _TRANSPARENT:
                yield f"{prefix}.{name}", owner, name
    npu = sys.modules.get("torch_npu")
    for name in dir(npu):
        if name.startswith("npu_") and callable(getattr(npu, name)):
            yield f"NPU.{name}", npu, name


def _could_name(text: str, api: str, whole: bool) -> bool:
    indexes = [*re.findall(r"\d+", text), "0"]
    names = (f"{api}.{index}.{direction}" for index in indexes for direction in _DIRECTIONS)
    return any(text == name if whole else text in name for name in names)


def _nodes_since(first: int, result: object) -> set[Any]:
    """The autograd nodes behind `result` that were made from the sequence number `first` on."""
    end = torch._C._autograd._get_sequence_nr()
    nodes: set[Any] = set()
    pending = [leaf.grad_fn for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
    while pending:
        node = pending.pop()
        if node is not None and node not in nodes and first <= node._sequence_nr() < end:
            nodes.add(node)
            pending += [following for following, _ in node.next_functions]
    return nodes


class Scope:
    """Keeps a capture on while something that the two keys choose is running."""

    def __init__(self, scope: list[str], parts: list[str]) -> None:
        self._ends, self._parts = scope, parts
        self._unmet = {*scope, *parts}
        self._wrapped: dict[str, tuple[object, str]] = {}
        apis = list(_apis()) if scope or parts else []
        for key, texts in (("scope", scope), ("list", parts)):
            for text in texts:
                meant = {
                    api: (owner, name)
                    for api, owner, name in apis
                    if _could_name(text, api, whole=key == "scope")
                }
                if not meant:
                    raise Error(
                        f"{text!r} in {key} matches no API; write names such as"
                        " Functional.linear.0.forward, which begin with Functional, Torch, Tensor"
                        " or NPU"
                    )
                self._wrapped |= meant
        self._lock = threading.RLock()
        self._thread = threading.local()
        self._capture: Capture | None = None
        self._open = contextlib.ExitStack()
        self._patches = contextlib.ExitStack()
        self._holds = 0
        self._on = False
        self.next_step()

    def unmet(self) -> list[str]:
        return sorted(self._unmet)

    def next_step(self) -> None:
        self._calls: collections.Counter[str] = collections.Counter()
        self._inside = not self._ends
        self._first_node = 0

    def start(self, capture: Capture) -> None:
        self._capture = capture
        for api, (owner, name) in self._wrapped.items():
            if name in vars(owner):
                self._patches.callback(setattr, owner, name, vars(owner)[name])
            else:
                self._patches.callback(delattr, owner, name)
            setattr(owner, name, self._wrap(api, getattr(owner, name)))
        self._hold(0)

    def stop(self) -> None:
        self._patches.close()
        with self._lock:
            self._capture, self._holds = None, 0
            self._hold(0)

    def _hold(self, change: int) -> None:
        """Counts the chosen calls that are running, and switches the capture to match."""
        with self._lock:
            self._holds = max(0, self._holds + change)
            wanted = self._holds > 0 or (self._inside and not self._parts)
            if self._capture is None or not wanted:
                self._open.close()
                self._on = False
            elif not self._on:
                self._open.enter_context(self._capture())
                self._on = True

    def _chooses(self, name: str) -> bool:
        """As the call of this name begins."""
        found = [part for part in self._parts if part in name]
        self._unmet -= {name, *found}
        if [name] == self._ends[:1]:
            self._inside, self._first_node = True, torch._C._autograd._get_sequence_nr()
        chosen = self._inside and (bool(found) or not self._parts)
        if [name] == self._ends[1:]:
            self._inside = False
        return chosen

    def _wrap(self, api: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def named(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1)
            nested = getattr(self._thread, "in_api", False) or (
                caller.f_globals.get("__name__") in _API_MODULES
                and not caller.f_code.co_name.startswith((*_TRANSPARENT, "_in_projection"))
            )
            if nested or self._capture is None:
                return function(*args, **kwargs)
            return self._call(api, functools.partial(function, *args, **kwargs))

        return named

    def _call(self, api: str, run: Callable[[], object]) -> object:
        with self._lock:
            call = f"{api}.{self._calls[api]}"
            self._calls[api] += 1
            chosen = self._chooses(f"{call}.forward")
            self._hold(chosen)
        first_node = torch._C._autograd._get_sequence_nr()
        self._thread.in_api = True
        try:
            result = run()
        finally:
            self._thread.in_api = False
            self._hold(-chosen)
        if chosen and not self._parts and not self._inside:
            first_node = self._first_node  # The scope ends here, and all of it was chosen.
        self._follow(call, chosen, _nodes_since(first_node, result))
        return result

    def _follow(self, call: str, forward_chosen: bool, nodes: set[Any]) -> None:
        """Has the call's backward captured if that, or its forward, is chosen."""

        @functools.cache
        def chosen() -> bool:
            return self._chooses(f"{call}.backward") or forward_chosen

        def hold(change: int, *_: object) -> None:
            with self._lock:
                if self._capture is not None:
                    self._hold(change * chosen())

        for node in nodes:
            node.register_prehook(functools.partial(hold, 1))
            node.register_hook(functools.partial(hold, -1))
