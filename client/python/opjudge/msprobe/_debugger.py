"""msprobe's `PrecisionDebugger`, on top of a `Judge`."""

from __future__ import annotations

import atexit
import functools
import os
import random
import sys
from collections.abc import Sequence
from typing import Any, ClassVar

import torch

from opjudge._native import Error
from opjudge.msprobe._scope import Scope
from opjudge.msprobe._settings import Settings, read_settings, say, selects
from opjudge.msprobe._tasks import Task, make_task


def _rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    variable = os.environ.get("RANK", "")
    return int(variable) if variable.isdecimal() else None


class _Training:
    """Follows `start()`, `stop()` and `step()`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._scope = Scope(settings.scope, settings.parts)
        self._last_step = max((last for _, last in settings.steps), default=sys.maxsize)
        self._step = 0
        self._task: Task | None = None
        self._running: Task | None = None
        self._has_run = False

    def start(self) -> None:
        rank = _rank()
        settings = self._settings
        if self._running or self._step > self._last_step or not selects(settings.ranks, rank or 0):
            return
        if self._task is None:
            task = make_task(settings, rank)
            task.prepare()
            self._task = task
            self._finish_at_exit()
        if selects(settings.steps, self._step):
            self._task.start(self._step)
            if not self._has_run:
                self._finish_at_exit()
            self._scope.start(self._task.capture)
            self._running, self._has_run = self._task, True

    def stop(self) -> None:
        task, self._running = self._running, None
        if task is not None:
            self._scope.stop()
            task.stop(self._step)

    def step(self) -> None:
        self.stop()
        self._scope.next_step()
        self._step += 1
        if self._step > self._last_step:
            self.finish()

    def finish(self) -> None:
        self.stop()
        task, self._task = self._task, None
        if task is None:
            return
        task.finish()
        if not self._has_run:
            say(f"nothing was captured, as no chosen step began up to step {self._step}")
        elif unmet := self._scope.unmet():
            say(f"no call matched these of scope and list: {', '.join(unmet)}")

    def _finish_at_exit(self) -> None:
        """Handlers run backwards, and this one must come before that of the first judge."""
        atexit.register(self._finish_in, os.getpid())

    def _finish_in(self, process: int) -> None:
        if process == os.getpid():
            self.finish()


class PrecisionDebugger:
    """Captures the steps and ranks that a config.json of msprobe's chooses.

    There is one in a process, and later constructions return it unchanged. The other arguments take
    the place of the file's keys. `model` is not needed.

    Raises:
        Error: if the configuration cannot be followed.
    """

    _instance: ClassVar[PrecisionDebugger | None] = None
    _training: _Training

    def __new__(
        cls,
        config_path: str | os.PathLike[str] | None = None,
        task: str | None = None,
        dump_path: str | os.PathLike[str] | None = None,
        level: str | None = None,
        model: object = None,
        step: Sequence[int | str] | None = None,
    ) -> PrecisionDebugger:
        if PrecisionDebugger._instance is None:
            # msprobe's current release has `step` in the place of `model`.
            if isinstance(model, list) and all(isinstance(item, int | str) for item in model):
                step = step or model
            steps = list(step) if isinstance(step, range) else step
            settings = read_settings(
                config_path, task=task, dump_path=dump_path, level=level, step=steps
            )
            debugger = super().__new__(cls)
            debugger._training = _Training(settings)
            PrecisionDebugger._instance = debugger
        return PrecisionDebugger._instance

    @classmethod
    def start(cls, model: object = None, token_range: object = None, **others: object) -> None:
        """Switches capture on, if this step and this rank are chosen."""
        training = cls._current()
        for name, value in {"token_range": token_range, **others}.items():
            if value is not None:
                _say_once(f"the argument {name} of start() is not supported, and has no effect")
        training.start()

    @classmethod
    def stop(cls) -> None:
        """Switches capture off. The step's files are then whole."""
        cls._current().stop()

    @classmethod
    def step(cls) -> None:
        """Stops, and ends the step. After the last chosen one, it waits for the verdicts."""
        cls._current().step()

    @classmethod
    def _current(cls) -> _Training:
        if PrecisionDebugger._instance is None:
            raise Error("there is no debugger yet; call PrecisionDebugger(config_path) first")
        return PrecisionDebugger._instance._training


@functools.cache
def _say_once(line: str) -> None:
    say(line)


def module_dump(module: torch.nn.Module, dump_name: str) -> None:
    """Changes nothing: a module cannot be replayed, so its operators are judged one by one."""
    PrecisionDebugger._current()
    if not isinstance(module, torch.nn.Module) or not isinstance(dump_name, str):
        raise TypeError("module_dump takes a torch.nn.Module and a name")
    _say_once("module_dump keeps no module as a unit; the operators inside it are captured")


def module_dump_end() -> None:
    """The end of what `module_dump` has begun."""
    PrecisionDebugger._current()


def seed_all(seed: int = 1234, mode: bool = False, rm_dropout: bool = False) -> None:
    """Seeds Python, NumPy and every device. `mode` asks for deterministic algorithms."""
    if rm_dropout:
        _say_once("the argument rm_dropout of seed_all() has no effect; dropout is judged as it is")
    os.environ["PYTHONHASHSEED"] = str(seed)
    random.seed(seed)
    # PyTorch has imported NumPy if it is installed.
    numpy: Any = sys.modules.get("numpy")
    if numpy is not None:
        numpy.random.seed(seed)
    torch.manual_seed(seed)
    torch.use_deterministic_algorithms(mode)
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    if mode:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        os.environ.setdefault("HCCL_DETERMINISTIC", "true")
