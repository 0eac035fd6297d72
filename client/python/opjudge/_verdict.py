"""Verdicts, as the agent writes them."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass

_REPEATED = ("op", "phase", "module", "source", "status")


@dataclass(frozen=True, slots=True)
class Output:
    """A tensor or number that a call returned or wrote."""

    dtype: str
    shape: list[int]
    metrics: dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the server found of one call. The fields are those of `opjudge run --json`."""

    id: str
    rank: int
    step: int
    op: str
    phase: str
    module: str
    source: str
    status: str
    cause: str
    reason: str
    outputs: list[Output]
    overflow: str = ""


@dataclass(frozen=True, slots=True)
class Unchecked:
    """A count of calls that get no verdict, or of regions whose calls cannot be seen."""

    kind: str
    what: str
    count: int


class CallFailed(AssertionError):
    """What `capture(fail_fast=True)` raises."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        where = " ".join(filter(None, [self.verdict.module, self.verdict.source]))
        return f"{self.verdict.op} at {where}: {self.verdict.reason}"


def raise_first_failure(verdicts: list[Verdict]) -> None:
    __tracebackhide__ = True
    for verdict in verdicts:
        if verdict.status == "fail":
            raise CallFailed(verdict) from None


def parse_verdicts(lines: list[bytes]) -> list[Verdict]:
    # As one text they parse faster, and share the names of their metrics.
    batch = json.loads(b"[" + b",".join(lines) + b"]")
    for fields in batch:
        fields["outputs"] = [Output(**output) for output in fields["outputs"]]
        for name in _REPEATED:
            fields[name] = sys.intern(fields[name])
    return [Verdict(**fields) for fields in batch]
