"""A simulated accelerator with an Ascend NPU's habits. Importing it adds the device "sim".

That cannot be undone, and changes what opjudge judges, so only programs under test import it.
"""

import contextlib
import ctypes
import types
from pathlib import Path

import torch

_LIBRARY = Path(__file__).parents[2] / "bazel-bin/tests/simulator/libsimulator.so"

torch.ops.load_library(_LIBRARY)
_controls = ctypes.CDLL(str(_LIBRARY))
_controls.SimulatorSynchronizations.restype = ctypes.c_int64
_controls.SimulatorEventWaits.restype = ctypes.c_int64


class Graph:
    """Records nothing. Capture must find it on a backend that loads after PyTorch."""

    def capture_begin(self): ...
    def capture_end(self): ...
    def replay(self): ...


def _device_module():
    module = types.ModuleType("torch.sim")
    module.is_available = lambda: True
    module.is_initialized = lambda: True
    module.device_count = lambda: 1
    module.current_device = lambda: 0
    module.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
    module._is_in_bad_fork = lambda: False
    # The device draws from the CPU's generator, which `torch.manual_seed` seeds itself.
    module.manual_seed_all = lambda seed: None
    module.SIMGraph = Graph
    return module


torch.utils.rename_privateuse1_backend("sim")
torch._register_device_module("sim", _device_module())


def synchronizations():
    """How often the host has waited for a stream or the device, in blocking copies too."""
    return _controls.SimulatorSynchronizations()


def event_waits():
    return _controls.SimulatorEventWaits()


@contextlib.contextmanager
def fault(op):
    """Makes what `op`, such as "aten::tanh", launches in the block 1% too large."""
    _controls.SimulatorSetFault(op.encode(), True)
    try:
        yield
    finally:
        _controls.SimulatorSetFault(op.encode(), False)
