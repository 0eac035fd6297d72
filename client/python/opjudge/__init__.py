"""Finds the operator at fault when a PyTorch model misbehaves on a new accelerator."""

# The extension needs the libtorch that this loads.
import torch  # noqa: F401

from opjudge._judge import Judge
from opjudge._native import Error
from opjudge._verdict import Output, Verdict

__all__ = ["Error", "Judge", "Output", "Verdict"]
