"""Captures a whole process for `opjudge run`."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from typing import NoReturn

from opjudge import _devices, _native, _process

# multiprocessing clears a forked child's exit handlers, which must not end its capture.
_captures: list[_native.Handle] = []


def capture_process(agent: str) -> None:
    _process.prepare()
    _devices.prepare()
    session = _native.open_session(agent)
    capture = _native.start_capture(session, os.environ.get("OPJUDGE_SELECTION", ""), False)
    _captures.append(capture)
    leave = os._exit

    @atexit.register
    def finish() -> None:
        _native.drain()
        # Python keeps here the exception that has ended the program.
        if not hasattr(sys, "last_value"):
            _native.end(session)
        _native.release(capture)

    @functools.wraps(leave, assigned=("__name__", "__qualname__", "__doc__"))
    def drain_and_leave(status: int) -> NoReturn:
        try:
            _native.drain()
            # This is how every forked worker ends.
            caller = sys._getframe(1).f_globals["__name__"]
            if status == 0 and caller.startswith("multiprocessing."):
                _native.end(session)
        finally:
            leave(status)

    # So that it can still be pickled.
    drain_and_leave.__module__ = "os"
    os._exit = drain_and_leave
