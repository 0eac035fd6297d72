"""The Python face of the client."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

import torch

from opjudge import _devices, _native, _process
from opjudge._claim import Claim, make_claim
from opjudge._verdict import Unchecked, Verdict, parse_verdicts, raise_first_failure

_COMMAND = Path(__file__).parent / "bin" / "opjudge"
# The agent asks this Python for its workers' libtorch. Our own variables stay as they are.
_WITH_THIS_PYTHON = ["/bin/sh", "-c", 'OPJUDGE_PYTHON="$0" exec "$@"', sys.executable or ""]
_BATCH_BYTES = 1 << 15

# TallyKind of account.proto.
_KINDS = {
    1: "filtered",
    2: "not_visible",
    3: "cpu_fallback",
    4: "region",
    6: "stalled",
    7: "no_overflow",
    9: "replaced",
    10: "not_replaceable",
    11: "replacement_lost",
}
_FILTER_MATCH = 5

Filter = str | int | Iterable[str | int] | None


def _filter_text(value: str | int | Iterable[str | int]) -> str:
    if isinstance(value, range) and value and value.step == 1:
        return f"{value.start}-{value[-1]}"
    return str(value) if isinstance(value, str | int) else ",".join(map(str, value))


def _release(session: _native.Handle, agent: _native.Handle) -> None:
    _native.end(session)
    _native.release(session)
    _native.release(agent)


def mark_step() -> None:
    """Ends a step of whatever is capturing now, such as `opjudge run`. Otherwise does nothing."""
    _native.mark_step(None)


class _Capture(contextlib.ContextDecorator):
    def __init__(self, judge: Judge, selection: str, fail_fast: bool) -> None:
        self._judge = judge
        self._selection = selection
        self._fail_fast = fail_fast

    def __enter__(self) -> None:
        self._earlier = len(self._judge._wait_and_read()) if self._fail_fast else 0
        self._handle = _native.start_capture(self._judge._session, self._selection, self._fail_fast)

    __exit__ = _native.exit_method

    def _leave(self, kind: type[BaseException] | None, *_: object) -> None:
        _native.release(self._handle)
        if self._fail_fast and kind in (None, _native.Interruption):
            raise_first_failure(self._judge._wait_and_read()[self._earlier :])


class Judge:
    """Has operator calls of this process judged.

    Args:
        server: "HOST:PORT" of an `opjudge serve`. None means $OPJUDGE_SERVER, and a private
            one if that is not set, or with `db` or `plugins`.
        tls: the folder with the certificates for `server`. None means $OPJUDGE_TLS.
        standard: the rule that calls are judged by.
        db: where the private server keeps the run for `opjudge report`. None keeps nothing.
        run_id: the name of the run. Judges that give the same one form one run.
        plugins: shared libraries with bench functions, for the private server.
        passphrase_file: for an encrypted key in `tls`. None asks on the terminal.
        spill: where calls wait while `server` is away. None means $TMPDIR or /var/tmp.
        max_spill: how much may wait there, in bytes or such as "4GiB". None means 10 GiB.
        max_stall: the seconds for which the process may be held back before it goes on unchecked.
            None means 300.
        record: a folder that takes the calls for `opjudge submit`. There is then no server and
            no verdict, and `close` prints whether every call was recorded.

    Raises:
        Error: if the server cannot be reached, or the database cannot be written.
    """

    _AGENT_FLAGS: tuple[str, ...] = ()
    _READS_VERDICTS = True

    def __init__(
        self,
        server: str | None = None,
        tls: str | os.PathLike[str] | None = None,
        standard: str = "calibrated",
        *,
        db: str | os.PathLike[str] | None = None,
        run_id: str | None = None,
        plugins: Iterable[str | os.PathLike[str]] = (),
        passphrase_file: str | os.PathLike[str] | None = None,
        spill: str | os.PathLike[str] | None = None,
        max_spill: int | str | None = None,
        max_stall: float | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        _process.prepare()
        _devices.prepare()
        flags = {"server": server, "tls": tls, "standard": standard, "db": db, "run-id": run_id}
        flags["passphrase-file"] = passphrase_file
        flags["spill"] = spill
        flags["record"] = record
        self._records = record is not None
        limits = {"max-spill": max_spill, "max-stall": max_stall}
        command = [*_WITH_THIS_PYTHON, str(_COMMAND), "agent", *self._AGENT_FLAGS]
        command += [f"--{k}={os.fspath(v)}" for k, v in flags.items() if v is not None]
        command += [f"--{k}={v}" for k, v in limits.items() if v is not None]
        command += [f"--plugin={os.fspath(plugin)}" for plugin in plugins]
        # The agent has the file open once it has started, and nothing else needs its name.
        with tempfile.NamedTemporaryFile(prefix="opjudge-") as file:
            if self._records:
                command.append("--summary")
            elif self._READS_VERDICTS:
                command.append(f"--json={file.name}")
            agent, name, self.run_id = _native.start_agent(command)
            self._lines = open(file.name, "rb")  # noqa: SIM115
        weakref.finalize(self, self._lines.close)
        self._session = _native.open_session(name)
        self._release = weakref.finalize(self, _release, self._session, agent)
        self._verdicts: list[Verdict] = []
        self._bytes_read = 0
        self._tallies: list[tuple[int, str, int]] = []
        self._reading = threading.Lock()

    def __enter__(self) -> Judge:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self.close()
        else:
            self._end()

    def close(self) -> None:
        """Waits for all verdicts and ends the agent. `verdicts` and `unchecked` still work.

        Raises:
            Error: if a call will never get its verdict, or a filter has matched nothing.
        """
        if not self._release.alive:
            return
        try:
            self.wait()
        finally:
            self._end()
        idle = [what for kind, what, n in self._tallies if kind == _FILTER_MATCH and n == 0]
        if idle:
            raise _native.Error(f"no call matched {', '.join(idle)}; correct or drop the filter")

    def capture(
        self,
        *,
        steps: Filter = None,
        ranks: Filter = None,
        ops: Filter = None,
        exclude_ops: Filter = None,
        modules: Filter = None,
        exclude_modules: Filter = None,
        phase: Filter = None,
        sample: int | None = None,
        include_cpu: bool = False,
        fail_fast: bool = False,
        overflow_only: bool = False,
        fix: Filter = None,
        self_check: str | None = None,
    ) -> contextlib.AbstractContextManager[None, None]:
        """Has the operator calls of the process judged, on all threads, while the block runs.

        The arguments are the flags of `opjudge run`. A filter is the flag's text, such as
        "0,10-12", or its items, such as `range(3)`.

        Raises:
            CallFailed: with `fail_fast`, inside the block or at its end, once a call has failed.
        """
        if fix is not None:
            self._require_server()
        filters = {
            "steps": steps,
            "ranks": ranks,
            "ops": ops,
            "exclude-ops": exclude_ops,
            "modules": modules,
            "exclude-modules": exclude_modules,
            "phase": phase,
            "sample": sample,
            "include-cpu": "" if include_cpu else None,
            "overflow-only": "" if overflow_only else None,
            "fix": fix,
            "self-check": self_check,
        }
        selection = "\n".join(f"{k}={_filter_text(v)}" for k, v in filters.items() if v is not None)
        return _Capture(self, selection, fail_fast)

    def mark_step(self) -> None:
        """Ends a step. From the first mark on, optimizers no longer do."""
        _native.mark_step(self._session)

    def unchecked(self) -> list[Unchecked]:
        """What this process did under capture that gets no verdict."""
        tallies = self._count()
        return [Unchecked(_KINDS[kind], what, n) for kind, what, n in tallies if kind in _KINDS]

    def wait(self) -> None:
        """Returns once every call so far has its stored verdict. Raises Error if one never will."""
        if self._release.alive and not self._records:
            _native.wait(self._session)

    def verdicts(self) -> list[Verdict]:
        """Waits, then gives all verdicts so far, in the order of their calls."""
        return list(self._wait_and_read())

    def check(
        self,
        op: torch._ops.OpOverload[Any, Any] | str,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        result: object = None,
        mutated: Mapping[int | str, object] | None = None,
        allow_tf32: bool = False,
        *,
        standard: str | None = None,
    ) -> Verdict:
        """Judges one claimed result, such as a custom kernel's.

        Args:
            op: an overload, or a name such as "npu::npu_rms_norm" that this process need not know.
            args: the positional arguments, as they were before the call.
            kwargs: the other arguments, by their names in the schema.
            result: what the call returned. None stands for an opaque or absent output.
            mutated: from an argument's index or name to its value after the call.
            allow_tf32: whether products and convolutions were allowed to use TF32.
            standard: takes the place of the judge's own for this call.

        Returns:
            The verdict. A call that the server refuses or cannot replay is a skip.

        Raises:
            ValueError: if there is no such standard.
        """
        return self._submit(
            make_claim(op, args, kwargs or {}, result, mutated or {}, allow_tf32, standard)
        )

    def _submit(self, claim: Claim) -> Verdict:
        self._require_server()
        call = _native.check(self._session, claim)
        return next(verdict for verdict in reversed(self._wait_and_read()) if verdict.id == call)

    def _end(self) -> None:
        self._count()
        self._release()

    def _count(self) -> list[tuple[int, str, int]]:
        if self._release.alive:
            self._tallies = _native.tallies(self._session)
        return self._tallies

    def _require_server(self) -> None:
        if self._records:
            raise _native.Error("a Judge that records has no verdicts; run `opjudge submit`")

    def _wait_and_read(self) -> list[Verdict]:
        self._require_server()
        self.wait()
        with self._reading:
            while True:
                self._lines.seek(self._bytes_read)
                lines = self._lines.readlines(_BATCH_BYTES)
                if lines and not lines[-1].endswith(b"\n"):
                    lines.pop()
                if not lines:
                    break
                size = sum(map(len, lines))
                self._verdicts += parse_verdicts(lines)
                self._bytes_read += size
            return self._verdicts
