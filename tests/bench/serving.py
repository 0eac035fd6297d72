"""A server for the benchmarks, started as the tests start one."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness import Server, opjudge, serve
from postgres import running_postgres

__all__ = ["Server", "readings", "running_postgres", "tls_server"]


@contextlib.contextmanager
def tls_server(folder: Path, db: str | Path) -> Iterator[Server]:
    opjudge("certs", "init", folder / "tls").check_returncode()
    with serve(folder / "tls", db) as server:
        yield server


def readings(server: Server, *names: str) -> list[int]:
    """These figures of `opjudge status`."""
    status = opjudge("status", *server.flags).stdout.replace(",", "")
    return [int(re.findall(rf"{name} +(\d+)", status)[0]) for name in names]
