"""Finds the operator at fault when a PyTorch model misbehaves on a new accelerator."""

# The extension needs the libtorch that this loads.
import torch  # noqa: F401

from opjudge._compare import compare
from opjudge._judge import Judge, mark_step
from opjudge._native import Error
from opjudge._verdict import CallFailed, Output, Unchecked, Verdict

__all__ = ["CallFailed", "Error", "Judge", "Output", "Unchecked", "Verdict", "compare", "mark_step"]
