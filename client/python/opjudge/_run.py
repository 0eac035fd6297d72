"""Captures a whole process for `opjudge run`."""

from __future__ import annotations

import atexit

from opjudge import _native, _process


def capture_process(agent: str) -> None:
    _process.prepare()
    capture = _native.start_capture(_native.open_session(agent))
    atexit.register(_native.release, capture)
