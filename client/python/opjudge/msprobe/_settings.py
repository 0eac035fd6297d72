"""The training side's config.json, as the `opjudge` command has read it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from opjudge._judge import _COMMAND
from opjudge._native import Error

# Pairs of a first and a last number. None at all means every number.
Ranges = list[list[int]]


@dataclass(frozen=True, slots=True)
class Settings:
    task: str
    dump_path: str
    ranks: Ranges
    steps: Ranges
    scope: list[str]
    # The key `list`.
    parts: list[str]
    phase: str
    nfs_path: str
    server: str
    tls_path: str
    pert_mode: str
    fix: bool


def selects(ranges: Ranges, number: int) -> bool:
    return not ranges or any(first <= number <= last for first, last in ranges)


def say(line: str) -> None:
    # One write, so that the lines of several ranks do not mix.
    sys.stderr.write(f"opjudge: {line}\n")


def read_settings(path: str | os.PathLike[str] | None, **overrides: object) -> Settings:
    given = {key: value for key, value in overrides.items() if value is not None}
    command = [str(_COMMAND), "msprobe-settings"]
    command.append(f"--overrides={json.dumps(given, ensure_ascii=False, default=os.fspath)}")
    if path:
        command.append(f"--config={os.fspath(path)}")
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise Error(messages.strip().removeprefix("opjudge: "))
    sys.stderr.write(messages)
    return Settings(**json.loads(done.stdout.decode(errors="surrogateescape")))
