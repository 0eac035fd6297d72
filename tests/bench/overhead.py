"""Prints what checking little costs: times with opjudge, over those without.

A round runs one step in each mode, in a shuffled order, so that a drift in the machine's speed
cancels. Each figure is the median over the rounds, with its standard error.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from workloads import WORKLOADS

import opjudge

SECONDS = {"gpt": 22, "convnet": 14, "small_ops": 40, "large_tensors": 6}
MIN_ROUNDS = 3
# Once warmed up, none of these takes a call of the workloads.
FILTERS: dict[str, dict[str, Any]] = {
    "other steps": {"steps": 0},
    "other ranks": {"ranks": 1},
    "--sample 1": {"sample": 1},
    "--ops": {"ops": "erfinv"},
    "overflow only": {"overflow_only": True},
}
TINY_PROGRAM = [sys.executable, "-c", "import torch; torch.ones(1) + 1"]

Clock = Callable[[], float]


def timed(work: Callable[[], object], clock: Clock = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def median_with_error(values: list[float]) -> str:
    first, median, third = statistics.quantiles(values, method="inclusive")
    # As for a normal distribution with these quartiles.
    return f"{median:.3f} ±{0.93 * (third - first) / math.sqrt(len(values)):.3f}"


@contextlib.contextmanager
def warm_judge(step: Callable[[], None]) -> Iterator[opjudge.Judge]:
    """Each filter has matched, step 0 is over, and the sample is full."""
    with opjudge.Judge() as judge:
        with mock.patch.dict(os.environ, RANK="1"):
            for filters in FILTERS.values():
                with judge.capture(**filters):
                    torch.zeros(1).erfinv()
        with judge.capture(sample=1):
            step()
        warm = len(judge.verdicts())
        yield judge
        if len(judge.verdicts()) != warm:
            sys.exit("calls were judged while the steps were timed")


def keep_freed_memory() -> None:
    """Whether glibc returns a step's memory is chance, and moves its time by several percent."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def ratios(workload: str, clock: Clock) -> list[str]:
    keep_freed_memory()
    step = WORKLOADS[workload](torch.device("cpu"), 1)
    step()  # An optimizer's first step is unlike the others.
    times: dict[str, list[float]] = {mode: [] for mode in ("native", *FILTERS)}
    shuffler = random.Random(0)
    with warm_judge(step) as judge:
        end = time.monotonic() + SECONDS[workload]
        while len(times["native"]) < MIN_ROUNDS or time.monotonic() < end:
            for mode in shuffler.sample(list(times), len(times)):
                native = mode == "native"
                with contextlib.nullcontext() if native else judge.capture(**FILTERS[mode]):
                    # A real run starts its capture once, which only so short a step would feel.
                    if workload == "small_ops":
                        step()
                    times[mode].append(timed(step, clock))
    return [f"{statistics.median(times['native']):.4f} s"] + [
        median_with_error([a / b for a, b in zip(times[mode], times["native"], strict=True)])
        for mode in FILTERS
    ]


def print_start() -> None:
    def run(*command: str) -> float:
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))

    pairs = [(run(*TINY_PROGRAM), run("opjudge", "run", "--", *TINY_PROGRAM)) for _ in range(3)]
    extra = statistics.median(checked - plain for plain, checked in pairs)
    ratio = statistics.median(checked / plain for plain, checked in pairs)
    print(f"`opjudge run` of one addition: {extra:+.2f} s, {ratio:.2f}x the plain command")


def print_claims() -> None:
    start = time.perf_counter()
    with opjudge.Judge() as judge:
        print(f"Judge(): {time.perf_counter() - start:.2f} s")
        for label, size, repeats in (("4 floats", 4, 200), ("64 MiB", 1 << 24, 3)):
            print_claims_on(judge, label, torch.rand(size), repeats)


def print_claims_on(judge: opjudge.Judge, label: str, x: torch.Tensor, repeats: int) -> None:
    actual, reference = x.exp(), x.double().exp()

    def seconds(work: Callable[[], object]) -> float:
        work()
        return statistics.median(timed(work) for _ in range(repeats))

    plain = seconds(lambda: torch.testing.assert_close(actual, x.double().exp().float()))
    for name, work in (
        ("judge.check", lambda: judge.check(torch.ops.aten.exp.default, [x], result=actual)),
        ("opjudge.compare", lambda: opjudge.compare(actual, reference)),
    ):
        took = seconds(work)
        print(f"{name}, {label}: {took * 1e3:.2f} ms, {took / plain:.2f}x assert_close in float64")


def main() -> None:
    parts = [*WORKLOADS, "start", "claims"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    parser.add_argument("--cpu-time", action="store_true", help="time steps by this thread's CPU")
    args = parser.parse_args()
    chosen = args.parts or parts
    clock = time.thread_time if args.cpu_time else time.perf_counter

    if workloads := [name for name in WORKLOADS if name in chosen]:
        print(f"{'over native':<14}" + "".join(f"{mode:>14}" for mode in ("native", *FILTERS)))
    for name in workloads:
        print(f"{name:<14}" + "".join(f"{cell:>14}" for cell in ratios(name, clock)), flush=True)
    if "start" in chosen:
        print_start()
    if "claims" in chosen:
        print_claims()


if __name__ == "__main__":
    main()
