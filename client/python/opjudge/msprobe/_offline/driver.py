"""The process that msprobe/offline/driver.h starts and talks to, on standard input."""

from __future__ import annotations

import json
import os
import struct
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch

from opjudge import _devices, _native, _process
from opjudge.msprobe._offline.arguments import ArgumentMaker
from opjudge.msprobe._offline.replay import Replayer, Report
from opjudge.msprobe._offline.tensor_files import TensorFiles

_LENGTH = struct.Struct("I")
_SECONDS_BETWEEN_WAITS = 0.5
_CPU = torch.device("cpu")


class _Channel:
    """The other end of common/channel.h."""

    def __init__(self) -> None:
        self._in = open(0, "rb", closefd=False)  # noqa: SIM115
        self._out = open(0, "wb", closefd=False)  # noqa: SIM115

    def receive(self) -> str:
        """Empty once the command has no more work."""
        length = self._in.read(_LENGTH.size)
        return self._in.read(*_LENGTH.unpack(length)).decode() if length else ""

    def send(self, **message: object) -> None:
        text = json.dumps(message, ensure_ascii=False).encode(errors="backslashreplace")
        self._out.write(_LENGTH.pack(len(text)) + text)
        self._out.flush()


def _choose_device(index: int, jit_compile: bool) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return _CPU
    backend = torch.get_device_module(accelerator)
    if index >= (count := backend.device_count()):
        raise _native.Error(f"there is no {accelerator.type}:{index}; give -d an id below {count}")
    torch.accelerator.set_device_index(index)
    if hasattr(backend, "set_compile_mode"):
        backend.set_compile_mode(jit_compile=jit_compile)
    return torch.device(accelerator.type, index)


def _is_usable(device: torch.device) -> bool:
    """After some errors a device refuses all further work of the process."""
    try:
        torch.ones(1, device=device).cpu()
    except RuntimeError:
        return False
    return True


class _Driver:
    def __init__(self, agent: str, dump: Path, dump_data_dir: str, device: torch.device) -> None:
        self._device = device
        self._dump = os.open(dump, os.O_RDONLY)
        files = TensorFiles(dump, dump_data_dir)
        self._replayer = Replayer(ArgumentMaker(files, device))
        self._on_cpu = Replayer(ArgumentMaker(files, _CPU))
        _process.prepare()
        _devices.prepare()
        torch._C._autograd._enable_record_function(False)
        self._session = _native.open_session(agent)
        self._client = _native.log_outputs(self._session)
        selection = "include-cpu=" if device == _CPU else ""
        self._capture = _native.start_capture(self._session, selection, False)

    def serve(self, channel: _Channel) -> None:
        channel.send(client=self._client, device=self._device.type)
        while jobs := channel.receive().splitlines():
            waited = time.monotonic()
            for count, job in enumerate(jobs, 1):
                report = self._replay(job)
                # A kernel that crashes late must not be taken for the next API's.
                _native.drain()
                channel.send(**report)
                is_spent = _raised(report) and not _is_usable(self._device)
                is_due = time.monotonic() - waited > _SECONDS_BETWEEN_WAITS
                if is_spent or is_due or count == len(jobs):
                    _native.wait(self._session)
                    channel.send(judged=True, spent=is_spent)
                    waited = time.monotonic()
                if is_spent:
                    return

    def close(self) -> None:
        _native.end(self._session)
        _native.release(self._capture)

    def _replay(self, job: str) -> Report:
        name, space, api, *places = job.split()
        try:
            forward, backward = self._entry(*places[:2]), self._entry(*places[2:])
        except (ValueError, RecursionError) as error:
            reason = f"its entry in the dump is unreadable: {error}"
            return {"forward": {"skip": reason, "incomplete": True, "calls": 0}}
        report = self._replayer.replay(name, space, api, forward, backward)
        if _raised(report) and self._device != _CPU:
            on_cpu = self._on_cpu.replay(name, space, api, forward, backward)
            for direction, outcome in report.items():
                runs_there = direction in on_cpu and "skip" not in on_cpu[direction]
                if outcome.get("raised") and runs_there:
                    outcome["skip"] += " (on the device alone)"
                    outcome["incomplete"] = True
        return report

    def _entry(self, offset: str, size: str) -> Any:
        text = os.pread(self._dump, int(size), int(offset)).decode(errors="replace")
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0] if text else None


def _raised(report: Report) -> bool:
    return any(outcome.get("raised") for outcome in report.values())


def main() -> None:
    agent, dump, dump_data_dir, index, jit_compile = sys.argv[1:]
    # They would be about how the dumped program calls PyTorch.
    warnings.simplefilter("ignore")
    channel = _Channel()
    try:
        device = _choose_device(int(index), jit_compile == "1")
        driver = _Driver(agent, Path(dump), dump_data_dir, device)
        driver.serve(channel)
        driver.close()
    except _native.Error as error:
        channel.send(error=str(error))
    except ConnectionError:
        pass  # The command has gone.
