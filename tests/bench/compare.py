"""Prints the seconds that one training step takes with every call judged, and without.

For opjudge, time runs from the start of the first timed step to the last stored verdict, with the
database on disk. Each cell is measured in a fresh process, after one untimed step.
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from baseline import InlineChecker
from held_out import HELD_OUT
from serving import tls_server
from workloads import WORKLOADS

import opjudge

MODES = ("native", "floor", "inline", "embedded", "mtls")
MIN_SECONDS = 1.0
CPU = torch.device("cpu")


@contextlib.contextmanager
def checking(mode: str) -> Iterator[Callable[[], None]]:
    """Yields the function that waits until every call so far is checked."""
    with contextlib.ExitStack() as stack:
        if mode in ("floor", "inline"):
            stack.enter_context(InlineChecker(CPU, compare=mode == "inline"))
        if mode not in ("embedded", "mtls"):
            yield lambda: None
            return
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if mode == "mtls":
            server = stack.enter_context(tls_server(folder, folder / "db"))
            judge = opjudge.Judge(server.address, server.tls)
        else:
            judge = opjudge.Judge(db=folder / "db")
        with judge, judge.capture():
            yield judge.wait
        # Speed that came from not judging would be worth nothing.
        for verdict in judge.verdicts():
            if verdict.status != "pass":
                sys.exit(f"{verdict.op}: {verdict.status}: {verdict.reason}")


def seconds_per_step(workload: str, mode: str, steps: int, scale: int) -> float:
    step = (WORKLOADS | HELD_OUT)[workload](CPU, scale)
    with checking(mode) as wait:
        step()
        wait()
        start, done = time.perf_counter(), 0
        while done < steps or time.perf_counter() - start < MIN_SECONDS:
            step()
            done += 1
        wait()
        return (time.perf_counter() - start) / done


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench steps", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", choices=WORKLOADS | HELD_OUT, help="default: the first four"
    )
    parser.add_argument("--steps", type=int, default=3, help="at least this many timed steps")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the batch")
    parser.add_argument("--only", choices=MODES, help="print this one figure, from this process")
    args = parser.parse_args()
    workloads = args.workloads or list(WORKLOADS)
    if args.only:
        print(*(seconds_per_step(name, args.only, args.steps, args.scale) for name in workloads))
        return

    print(f"{'seconds per step':<18}" + "".join(f"{mode:>10}" for mode in MODES))
    rows = []
    for name in workloads:
        command = [sys.executable, __file__, name, f"--steps={args.steps}", f"--scale={args.scale}"]
        row = {mode: float(subprocess.check_output([*command, f"--only={mode}"])) for mode in MODES}
        print(f"{name:<18}" + "".join(f"{row[mode]:>10.4f}" for mode in MODES), flush=True)
        rows.append(row)
    for mode in ("embedded", "mtls"):
        ratio = statistics.geometric_mean(row["inline"] / row[mode] for row in rows)
        print(f"{mode}: {ratio:.2f}x as fast as inline (geometric mean)")


if __name__ == "__main__":
    main()
