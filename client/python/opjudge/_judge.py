"""The Python face of the client."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

import torch

from opjudge import _native, _process
from opjudge._claim import make_claim
from opjudge._verdict import Verdict, parse_verdict

_COMMAND = Path(__file__).parent / "bin" / "opjudge"


def _release(*handles: _native.Handle) -> None:
    for handle in handles:
        _native.release(handle)


class Judge:
    """Has operator calls of this process judged.

    Args:
        server: "HOST:PORT" of an `opjudge serve`. None starts a private one.
        tls: the folder with the certificates for `server`.
        standard: the rule that calls are judged by.
        db: where the private server keeps the run for `opjudge report`. None keeps nothing.
        run_id: the name of the run. Judges that give the same one form one run.

    Raises:
        Error: if the server cannot be reached, or the database cannot be written.
    """

    def __init__(
        self,
        server: str | None = None,
        tls: str | os.PathLike[str] | None = None,
        standard: str = "calibrated",
        *,
        db: str | os.PathLike[str] | None = None,
        run_id: str | None = None,
    ) -> None:
        _process.prepare()
        flags = {"server": server, "tls": tls, "standard": standard, "db": db, "run-id": run_id}
        command = [str(_COMMAND), "agent"]
        command += [f"--{k}={os.fspath(v)}" for k, v in flags.items() if v is not None]
        # The agent has the file open once it has started, and nothing else needs its name.
        with tempfile.NamedTemporaryFile(prefix="opjudge-") as file:
            agent, name, self.run_id = _native.start_agent([*command, f"--json={file.name}"])
            self._lines = open(file.name, "rb")  # noqa: SIM115
        weakref.finalize(self, self._lines.close)
        self._session = _native.open_session(name)
        self._release = weakref.finalize(self, _release, self._session, agent)
        self._verdicts: list[Verdict] = []
        self._reading = threading.Lock()

    def __enter__(self) -> Judge:  # noqa: PYI034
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
            self._release()

    def close(self) -> None:
        """Waits for all verdicts and ends the agent. `verdicts` still works afterwards."""
        try:
            self.wait()
        finally:
            self._release()

    @contextlib.contextmanager
    def capture(self) -> Iterator[None]:
        """Has every operator call of the process judged, on all threads, while the block runs."""
        capture = _native.start_capture(self._session)
        try:
            yield
        finally:
            _native.release(capture)

    def wait(self) -> None:
        """Returns once every call so far has its stored verdict. Raises Error if one never will."""
        if self._release.alive:
            _native.wait(self._session)

    def verdicts(self) -> list[Verdict]:
        """Waits, then gives all verdicts so far, in the order of their calls."""
        self.wait()
        return list(self._read())

    def check(
        self,
        op: torch._ops.OpOverload[Any, Any] | str,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        result: object = None,
        mutated: Mapping[int | str, object] | None = None,
        allow_tf32: bool = False,
    ) -> Verdict:
        """Judges one claimed result, such as a custom kernel's.

        Args:
            op: an overload, or a name such as "npu::npu_rms_norm" that this process need not know.
            args: the positional arguments, as they were before the call.
            kwargs: the other arguments, by their names in the schema.
            result: what the call returned. None stands for an opaque or absent output.
            mutated: from an argument's index or name to its value after the call.
            allow_tf32: whether products and convolutions were allowed to use TF32.

        Returns:
            The verdict. A call that the server refuses or cannot replay is a skip.
        """
        claim = make_claim(op, args, kwargs or {}, result, mutated or {}, allow_tf32)
        call = _native.check(self._session, claim)
        self.wait()
        return next(verdict for verdict in reversed(self._read()) if verdict.id == call)

    def _read(self) -> list[Verdict]:
        with self._reading:
            for line in self._lines:
                if not line.endswith(b"\n"):
                    self._lines.seek(-len(line), os.SEEK_CUR)
                    break
                self._verdicts.append(parse_verdict(line))
            return self._verdicts
