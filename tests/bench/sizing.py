"""Prints the figures from which docs/deployment.md sizes a deployment."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from serving import Server, readings, running_postgres, tls_server
from workloads import WORKLOADS

import opjudge

STEPS = 2
FIGURES = ("calls", "tensor bytes", "received bytes", "store bytes")


def count_steps(server: Server, name: str, sample: int | None) -> None:
    """With a sample, counts the whole job; without, one step after the first."""
    step = WORKLOADS[name](torch.device("cpu"), 1)
    with opjudge.Judge(server.address, server.tls) as judge:
        before = readings(server, *FIGURES)
        with judge.capture(sample=sample):
            for _ in range(STEPS):
                judge.wait()
                before = before if sample else readings(server, *FIGURES)
                step()
    after = readings(server, *FIGURES)
    calls, tensors, sent, kept = (b - a for a, b in zip(before, after, strict=True))
    print(
        f"{name}, {f'--sample {sample}' if sample else 'a step'}: {calls:,} verdicts, "
        f"{tensors / 1e6:,.1f} MB of tensors, {sent / 1e6:,.1f} MB sent, "
        f"{kept / calls:.0f} bytes stored of each verdict",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, running_postgres(folder) as postgres:
        for name, database in {"SQLite": f"{folder}/db", "PostgreSQL": postgres.url}.items():
            print(name, flush=True)
            subprocess.run([sys.argv[1], database], check=True)
        taken, counted = postgres.query(
            "SELECT pg_total_relation_size('opjudge.verdict') / sum(passed), "
            "sum(bytes) / sum(passed) FROM opjudge.client"
        ).split("|")
        print(f"  a verdict takes {float(taken):.0f} bytes, and counts as {float(counted):.0f}")
        with tls_server(Path(folder), postgres.url) as server:
            for name in ("gpt", "small_ops"):
                for sample in (None, 1):
                    count_steps(server, name, sample)


if __name__ == "__main__":
    main()
