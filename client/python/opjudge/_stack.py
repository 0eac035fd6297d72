"""Tells the extension, once for each function and module, what it meets on the Python stack."""

from __future__ import annotations

import enum
import gc
import os
import re
import sys
import sysconfig
import weakref
from types import CodeType, FrameType

import torch
from torch import nn


class Role(enum.IntEnum):
    USER = 0
    LIBRARY = 1
    MODULE_CALL = 2
    CHECKPOINT = 3
    BACKWARD = 4
    STEP = 5
    COMPILER = 6
    OPTIMIZER_CALL = 7


# By the module's id: a module may define equality, or be unhashable.
module_paths: dict[int, str] = {}

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OPJUDGE = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_CHECKPOINT = os.path.join(_TORCH, "utils", "checkpoint.py")
_OPTIMIZERS = os.path.join(_TORCH, "optim", "")
_MODULE_CALL = nn.Module._wrapped_call_impl.__code__
_OPTIMIZER_CALL = torch.optim.Optimizer.profile_hook_step(print).__code__
# Forward graphs are compiled at their first call, backward graphs in the first backward pass.
_COMPILER = {
    (os.path.join(_TORCH, "_dynamo", "convert_frame.py"), "_compile"),
    (os.path.join(_TORCH, "_dynamo", "backends", "common.py"), "_wrapped_bw_compiler"),
}
# Inductor's cache may be anywhere, but its files are named by a hash.
_INDUCTOR_OUTPUT = re.compile(r"/([a-z2-7]{2})/c\1[a-z2-7]{49}\.py$")

# The user thinks of the model inside these, whose names do not change with how it is launched.
_WRAPPED_MODEL = {
    "DataParallel": "module",
    "DistributedDataParallel": "module",
    "FullyShardedDataParallel": "_fsdp_wrapped_module",
    "OptimizedModule": "_orig_mod",
}

# Losses and activations that are made anew for each use, and not worth another search.
_types_without_parent: set[type] = set()


def role_of(code: CodeType) -> Role:
    file = code.co_filename
    if code is _MODULE_CALL:
        return Role.MODULE_CALL
    if code is _OPTIMIZER_CALL:
        return Role.OPTIMIZER_CALL
    if file == _CHECKPOINT:
        return Role.CHECKPOINT
    if file.startswith(_TORCH) and code.co_name == "_engine_run_backward":
        return Role.BACKWARD
    if file.startswith(_OPTIMIZERS) and code.co_name == "step":
        return Role.STEP
    if (file, code.co_name) in _COMPILER:
        return Role.COMPILER
    if _INDUCTOR_OUTPUT.search(file):
        return Role.LIBRARY
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages" + os.sep not in file
    if is_standard or file.startswith((_TORCH, _OPJUDGE, "<frozen ", "<eval_with_key>")):
        return Role.LIBRARY
    return Role.USER


def _find_parent(module: nn.Module) -> nn.Module | None:
    """A module does not know its parent, but the garbage collector does."""

    def holders(objects: list[object]) -> list[object]:
        return gc.get_referrers(*objects) if objects else []

    tables = [found for found in holders([module]) if isinstance(found, dict)]
    owners = holders(list(tables))
    # An instance refers to its attributes directly, or through its `__dict__`.
    owners += holders([found for found in owners if type(found) is dict and "_modules" in found])
    for owner in owners:
        if issubclass(type(owner), nn.Module):
            assert isinstance(owner, nn.Module)
            if any(child is module for child in owner._modules.values()):
                return owner
    return None


def _seems_made_on_the_spot(module: nn.Module) -> bool:
    return type(module) in _types_without_parent and not module._modules and not module._parameters


def _find_root(module: nn.Module) -> nn.Module:
    """The model, even if the program calls only a part of it."""
    if _seems_made_on_the_spot(module):
        return module
    lineage = [module]
    while (parent := _find_parent(lineage[-1])) is not None:
        if any(parent is known for known in lineage):
            break
        lineage.append(parent)
    if len(lineage) == 1:
        _types_without_parent.add(type(module))
    return lineage[-1]


def _remember(module: nn.Module, path: str) -> None:
    if id(module) not in module_paths:
        weakref.finalize(module, module_paths.pop, id(module), None)
    module_paths[id(module)] = sys.intern(path)


def _name_tree(root: nn.Module, prefix: str) -> None:
    while not prefix and (attribute := _WRAPPED_MODEL.get(type(root).__name__)):
        _remember(root, "")
        root = getattr(root, attribute)
    for path, module in nn.Module.named_modules(root, prefix=prefix):
        _remember(module, path)


def _may_be_new_in_model(module: nn.Module, callers: list[nn.Module]) -> bool:
    """Walking the whole model for an activation that each layer makes would take quadratic time."""
    return (
        not _seems_made_on_the_spot(module)
        or any(id(caller) not in module_paths for caller in callers)
        or any(child is module for caller in callers[:1] for child in caller._modules.values())
    )


def name_module(frame: FrameType) -> str:
    """Names the module that `frame` calls, and the rest of its model."""
    running: list[nn.Module] = []
    caller: FrameType | None = frame
    while caller is not None:
        if caller.f_code is _MODULE_CALL:
            running.append(caller.f_locals["self"])
        caller = caller.f_back

    module, outermost = running[0], running[-1]
    if id(outermost) not in module_paths:
        _name_tree(_find_root(outermost), "")
    elif _may_be_new_in_model(module, running[1:]):
        _name_tree(outermost, module_paths[id(outermost)])
    if id(module) not in module_paths:
        _types_without_parent.add(type(module))
        # What is no part of the model, such as a loss made on the spot, counts as its caller.
        paths = (module_paths[id(caller)] for caller in running if id(caller) in module_paths)
        _remember(module, next(paths, ""))
    return module_paths[id(module)]
