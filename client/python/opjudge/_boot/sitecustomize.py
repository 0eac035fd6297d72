"""`opjudge run` puts this folder on PYTHONPATH, so that capture starts when PyTorch is imported."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Every Python that the command starts runs this, so it imports little.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(_HERE)


def _start_capture(agent: str) -> None:
    import importlib.util

    try:
        # The interpreter need not have opjudge installed, and must use the agent's own version.
        if "opjudge" not in sys.modules:
            spec = importlib.util.spec_from_file_location(
                "opjudge", os.path.join(_PACKAGE, "__init__.py")
            )
            assert spec is not None
            assert spec.loader is not None
            sys.modules["opjudge"] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules["opjudge"])
        importlib.import_module("opjudge._run").capture_process(agent)
    except Exception as error:  # noqa: BLE001 - the training matters more than its check
        # Half a package would hide the cause from the program's own import.
        if not hasattr(sys.modules.get("opjudge"), "Judge"):
            sys.modules.pop("opjudge", None)
        print(f"opjudge: this process is not checked: {error}", file=sys.stderr)
        import socket

        # A connection that says nothing makes the check incomplete.
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect_ex("\0" + agent)


class _TorchWatcher:
    def __init__(self, agent: str) -> None:
        self._agent = agent

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch":
            return None
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        # Programs also look for PyTorch without importing it, so the watch ends only here.
        def execute_and_capture(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == "torch" and self in sys.meta_path:
                sys.meta_path.remove(self)
                _start_capture(self._agent)

        spec.loader.exec_module = execute_and_capture  # type: ignore[method-assign]
        return spec


def _run_the_users_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if _agent := os.environ.get("OPJUDGE_AGENT"):
    if "torch" in sys.modules:
        _start_capture(_agent)
    else:
        sys.meta_path.insert(0, _TorchWatcher(_agent))
_run_the_users_sitecustomize()
