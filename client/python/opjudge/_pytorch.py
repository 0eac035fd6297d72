"""Checks that PyTorch is the one that opjudge was built for. libtorch has no stable ABI.

As a script, it answers the `opjudge` command without importing PyTorch. Its last line is
"ok FOLDERS", where a worker finds its libraries, or "error TEXT".
"""

from __future__ import annotations

import importlib.util
import os
import sys


def describe_misfit(finding: str) -> str:
    return (
        f"this opjudge needs PyTorch {_needed_version()}, but {sys.executable} has {finding}; "
        "install that version, or build opjudge for yours: ./dev package --python PATH"
    )


def _needed_version() -> str:
    with open(os.path.join(os.path.dirname(__file__), "share", "torch_version")) as file:
        return file.read()


def _check_version(version: str) -> None:
    # What follows the plus sign names a build, such as +cpu or +cu128.
    if version.partition("+")[0] != _needed_version():
        raise ImportError(describe_misfit(version))


def load_extension() -> None:
    """Raises ImportError with the cause and the cure."""
    if "torch" not in sys.modules:
        _find_package()
    # The extension needs the libtorch that this loads.
    import torch

    _check_version(torch.version.__version__)
    try:
        importlib.import_module("opjudge._native")
    except ImportError as error:
        raise ImportError(describe_misfit(f"a build that does not fit ({error})")) from None


def _find_package() -> str:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise ImportError(describe_misfit("none"))
    return os.path.dirname(spec.origin)


def _library_folders() -> list[str]:
    import runpy

    package = _find_package()
    _check_version(runpy.run_path(os.path.join(package, "version.py"))["__version__"])
    # conda has a link here, from where libtorch would not find its own libraries.
    folders = [os.path.dirname(os.path.realpath(os.path.join(package, "lib", "libtorch_cpu.so")))]
    # Such a Python gives a PyTorch from pip its own libstdc++ too.
    if os.path.isdir(os.path.join(sys.base_prefix, "conda-meta")):
        folders.append(os.path.join(sys.base_prefix, "lib"))
    return list(dict.fromkeys(folders))


if __name__ == "__main__":
    try:
        answer = "ok " + ":".join(_library_folders())
    except ImportError as error:
        answer = f"error {error}"
    sys.stdout.flush()
    sys.stdout.buffer.write(b"\n" + os.fsencode(answer))
