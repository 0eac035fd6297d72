"""Finds the operator at fault when a PyTorch model misbehaves on a new accelerator."""

# ruff: noqa: E402
from opjudge import _pytorch

_pytorch.load_extension()

from opjudge._compare import compare
from opjudge._judge import Judge, mark_step
from opjudge._native import Error
from opjudge._verdict import CallFailed, Output, Unchecked, Verdict

__all__ = ["CallFailed", "Error", "Judge", "Output", "Unchecked", "Verdict", "compare", "mark_step"]
