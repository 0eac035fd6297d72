"""The steps of `opjudge doctor` that must ask PyTorch. probe.h says how they answer."""

from __future__ import annotations

import importlib
import struct
import sys
from collections.abc import Callable
from pathlib import Path

_LENGTH = struct.Struct("I")
_CHANNEL = 0


class ExplainedError(Exception):
    """It names its own cure."""


class Probe:
    def __init__(self, device: str) -> None:
        self._device = device

    def pytorch(self, _: str) -> str:
        import torch

        return f"{torch.__version__}, in {sys.executable}"

    def package(self, _: str) -> str:
        # As under `opjudge run`, it is the command's own, whatever this Python has installed.
        package = Path(__file__).parents[1]
        sys.path.insert(0, str(package.parent))
        try:
            importlib.import_module("opjudge")
        except ImportError as error:
            raise ExplainedError(error) from None
        sys.path.remove(str(package.parent))
        return str(package)

    def device(self, _: str) -> str:
        import torch

        if not self._device and torch.accelerator.is_available():
            self._device = str(torch.accelerator.current_accelerator())
        self._tensor = torch.linspace(-2, 2, 64).reshape(8, 8).to(self._device or "cpu")
        self._compute()
        return str(self._tensor.device) if self._device else "cpu, as PyTorch sees no accelerator"

    def round_trip(self, agent: str) -> str:
        importlib.import_module("opjudge._run").capture_process(agent)
        self._compute()
        return ""

    def _compute(self) -> None:
        (self._tensor @ self._tensor).cpu()


def _answer(step: Callable[[str], str], argument: str) -> str:
    try:
        return f"ok {step(argument)}"
    except ExplainedError as error:
        return f"explained {error}"
    except Exception as error:  # noqa: BLE001 - whatever it is, it is the finding
        return f"error {str(error).strip() or type(error).__name__}"


def main() -> None:
    probe = Probe(sys.argv[1])
    with open(_CHANNEL, "rb", closefd=False) as requests, open(_CHANNEL, "wb") as answers:
        while header := requests.read(_LENGTH.size):
            step, _, argument = requests.read(*_LENGTH.unpack(header)).decode().partition(" ")
            answer = _answer(getattr(probe, step), argument).encode(errors="backslashreplace")
            answers.write(_LENGTH.pack(len(answer)) + answer)
            answers.flush()


if __name__ == "__main__":
    main()
