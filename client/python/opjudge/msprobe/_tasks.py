"""Where each of msprobe's tasks sends the calls of one rank."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import shlex
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from opjudge._judge import Judge
from opjudge._native import Error
from opjudge._verdict import Verdict
from opjudge.msprobe._settings import Settings, say

_FREE_BENCHMARK_COLUMNS = "rank,pert_mode,stage,step,api_name,max_rel,dtype,shape,output_index"


class _TellingJudge(Judge):
    """Prints the summary at its end, and raises nothing into the training then."""

    _AGENT_FLAGS = ("--summary",)
    _READS_VERDICTS = False

    def finish(self) -> None:
        # The summary names what has gone wrong.
        with contextlib.suppress(Error):
            self.close()


class _ReadingJudge(_TellingJudge):
    _READS_VERDICTS = True

    def take_verdicts(self) -> list[Verdict]:
        taken = self.verdicts()
        self._verdicts.clear()
        return taken


class Task:
    """Has one judge from the first `start()` to the end."""

    def __init__(self, settings: Settings, rank: int | None) -> None:
        """`rank` is None without distributed training."""
        self._settings = settings
        self._rank = rank
        self._judge: _TellingJudge | None = None
        self._judge_step = 0
        self._treatment: dict[str, Any] = {"phase": settings.phase or None}

    def prepare(self) -> None:
        """At the first `start()`, in whatever step, so that a mistake shows early."""
        self._judge = self._open(0)

    def start(self, step: int) -> None:
        if self._judge is None:
            self._judge, self._judge_step = self._open(step), 0
        for _ in range(self._judge_step, step):
            self._judge.mark_step()
        self._judge_step = step

    def capture(self) -> contextlib.AbstractContextManager[None]:
        assert self._judge is not None
        return self._judge.capture(**self._treatment)

    def stop(self, step: int) -> None:
        pass

    def finish(self) -> None:
        judge, self._judge = self._judge, None
        if judge is not None:
            judge.finish()

    def _open(self, step: int) -> _TellingJudge:
        raise NotImplementedError

    def _database(self) -> Path:
        os.makedirs(self._settings.dump_path, exist_ok=True)
        return Path(self._settings.dump_path, f"opjudge_rank{self._rank or 0}.db")

    def _make_folder(self, step: int, rank: int | None) -> Path:
        folder = Path(
            self._settings.dump_path, f"step{step}", f"rank{'' if rank is None else rank}"
        )
        folder.mkdir(parents=True, exist_ok=True)
        return folder


class _Online(Task):
    def _open(self, step: int) -> _TellingJudge:
        settings = self._settings
        if settings.nfs_path:
            return _TellingJudge(standard="msprobe", record=settings.nfs_path)
        return _TellingJudge(settings.server, settings.tls_path, "msprobe")


class _Dump(Task):
    """Makes a recording for each step, which is whole after each `stop()`."""

    _recorded_step: int | None = None

    def prepare(self) -> None:
        os.makedirs(self._settings.dump_path, exist_ok=True)
        if self._settings.task == "statistics":
            say("the task statistics records whole tensors; mind their size and who may see them")

    def stop(self, step: int) -> None:
        self.finish()
        dump = self._recording.with_name("dump.json")
        pointer = {"task": self._settings.task, "opjudge_recording": self._recording.name}
        dump.write_text(json.dumps(pointer, indent=1) + "\n")
        say(f"to judge step {step}, run: opjudge run_ut -api_info {shlex.quote(str(dump))}")

    def _open(self, step: int) -> _TellingJudge:
        if step != self._recorded_step:
            # A new name, so that the calls of an earlier job are neither lost nor mixed in.
            prefix = time.strftime("recording-%Y%m%d%H%M%S-")
            folder = self._make_folder(step, self._rank)
            self._recording = Path(tempfile.mkdtemp(prefix=prefix, dir=folder))
            self._recorded_step = step
        name = self._recording.name
        return _TellingJudge(standard="msprobe", record=self._recording, run_id=name)


class _OverflowCheck(Task):
    def _open(self, step: int) -> _TellingJudge:
        self._treatment["overflow_only"] = True
        return _TellingJudge(db=self._database())


class _FreeBenchmark(Task):
    def _open(self, step: int) -> _TellingJudge:
        mode = self._settings.pert_mode
        self._treatment["self_check"] = "repeat" if mode == "no_change" else mode
        self._treatment["fix"] = "*" if self._settings.fix else None
        self._calls: dict[str, int] = {}
        self._counted_step = step
        return _ReadingJudge(db=self._database())

    def stop(self, step: int) -> None:
        assert isinstance(self._judge, _ReadingJudge)
        if step != self._counted_step:
            self._calls, self._counted_step = {}, step
        rows = [row for verdict in self._judge.take_verdicts() for row in self._rows(verdict, step)]
        if not rows:
            return
        with open(self._make_folder(step, self._rank or 0) / "free_benchmark.csv", "a") as file:
            if file.tell() == 0:
                rows.insert(0, [*_FREE_BENCHMARK_COLUMNS.split(",")])
            csv.writer(file).writerows(rows)

    def _rows(self, verdict: Verdict, step: int) -> list[list[object]]:
        namespace, _, name = verdict.op.partition("::")
        prefix = {"aten": "Aten", "npu": "NPU"}.get(namespace, namespace)
        api = f"{prefix}.{name.partition('.')[0]}"
        index = self._calls.get(api, 0)
        self._calls[api] = index + 1
        if verdict.status != "fail":
            return []
        stage = self._settings.phase
        head = [verdict.rank, self._settings.pert_mode, stage, step, f"{api}.{index}.{stage}"]
        return [
            [
                *head,
                output.metrics.get("max_rel_err"),
                f"torch.{output.dtype}",
                repr(torch.Size(output.shape)),
                place if len(verdict.outputs) > 1 else None,
            ]
            for place, output in enumerate(verdict.outputs)
        ] or [[*head, None, None, None, None]]


def make_task(settings: Settings, rank: int | None) -> Task:
    if settings.server or settings.nfs_path:
        return _Online(settings, rank)
    kinds = {"free_benchmark": _FreeBenchmark, "overflow_check": _OverflowCheck}
    return kinds.get(settings.task, _Dump)(settings, rank)
