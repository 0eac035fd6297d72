"""Wraps any function of tensors as a custom operator, which no server has a reference for."""

import itertools

import torch

_library = torch.library.Library("opaque", "DEF")
_numbers = itertools.count()


def operator(function, inputs, mutates=False):
    name = f"op{next(_numbers)}"
    formals = [f"Tensor{'(a!)' * (mutates and i == 0)} x{i}" for i in range(inputs)]
    _library.define(f"{name}({', '.join(formals)}) -> {'()' if mutates else 'Tensor'}")
    _library.impl(name, function, "CompositeExplicitAutograd")
    return getattr(torch.ops.opaque, name).default
