"""Lets pip build opjudge for the Python that runs it (PEP 517). `./dev` installs the toolchain."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import NoReturn


class UnsupportedOperation(Exception):
    pass


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    command = ["./dev", "package", "--python", sys.executable, "--out", wheel_directory]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    # pip deletes its clone, and Bazel's server would linger there.
    subprocess.run(["./dev", "bazel", "shutdown"], check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return os.path.basename(done.stdout.strip())


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    raise UnsupportedOperation("opjudge is built from its repository; build a wheel")
