"""Times the commands on many small calls and on gpt's large ones, and counts gpt's bytes."""

from __future__ import annotations

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import torch
from serving import Server, readings, tls_server

import opjudge

STEPS = {"small_ops": 20, "gpt": 3}
TRAIN = """
import sys, torch, workloads
step = workloads.WORKLOADS[sys.argv[1]](torch.device("cpu"), 1)
for _ in range(int(sys.argv[2])):
    step()
"""
VERDICTS = 1_000_000


def seconds(*command: object) -> float:
    start = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": f"{Path(__file__).parent}:{os.environ['PYTHONPATH']}"}
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def training(workload: str) -> list[object]:
    return [sys.executable, "-c", TRAIN, workload, STEPS[workload]]


def time_recordings(folder: Path) -> None:
    for workload in STEPS:
        db, recording = f"--db={folder / workload}.db", folder / workload
        plain = seconds(*training(workload))
        run = seconds("opjudge", "run", db, "--", *training(workload))
        record = seconds("opjudge", "run", "--record", recording, "--", *training(workload))
        submit = seconds("opjudge", "submit", recording, db)
        print(
            f"{workload}, {STEPS[workload]} steps: plain {plain:.1f} s, run {run:.1f} s, "
            f"run --record {record:.1f} s, submit {submit:.1f} s"
        )


def time_debugging(folder: Path) -> None:
    for workload in STEPS:
        run = ["opjudge", "run", f"--db={folder / 'debugging.db'}"]
        times = [
            f"{flags[0]} {seconds(*run, *flags, '--', *training(workload)):.1f} s"
            for flags in (["--fix=*mm", "--ops=*mm"], ["--self-check=repeat"])
        ]
        print(f"{workload}: {', '.join(times)}")


def time_reproducers(folder: Path) -> None:
    db = folder / "faults.db"
    for size in (4, 1 << 24):
        x = torch.rand(size)
        with opjudge.Judge(db=db) as judge:
            start = time.perf_counter()
            call = judge.check("aten::exp", [x], result=x.exp() * 1.01).id
            judged = time.perf_counter() - start
        written = seconds("opjudge", "repro", call, "--db", db, "--out", folder)
        ran = seconds(sys.executable, folder / "repro.py")
        print(
            f"a fault in {size} floats: judged and kept {judged:.2f} s, "
            f"repro {written:.2f} s, its script {ran:.1f} s"
        )


def count_bytes(server: Server) -> None:
    seconds("opjudge", "run", *server.flags, "--", *training("gpt"))
    tensors, received = readings(server, "tensor bytes", "received bytes")
    print(f"gpt: {received / tensors:.0%} of the calls' {tensors / 2**30:.1f} GiB travel")


def time_reports(server: Server) -> None:
    """Repeats the stored run's verdicts until there are a million."""
    db = server.db
    with closing(sqlite3.connect(db)) as database, database:
        while (count := database.execute("SELECT count(*) FROM verdict").fetchone()[0]) < VERDICTS:
            database.execute(
                "INSERT INTO verdict SELECT client, sequence + ?, op, rank, step, phase, module, "
                "source, status, cause, reason, outputs FROM verdict LIMIT ?",
                (count, VERDICTS - count),
            )
        start = time.perf_counter()
        database.execute("SELECT max(module), max(source), max(outputs) FROM verdict").fetchall()
        figures = {"SQLite's own scan": time.perf_counter() - start}
    for name in ("text", "html", "json"):
        flags = [f"--format={name}", f"--out={os.devnull}"]
        figures[name] = seconds("opjudge", "report", "--db", db, *flags)
        figures[f"remote {name}"] = seconds("opjudge", "report", *server.flags, *flags)
    tables = db.parent / "tables"
    figures["msprobe"] = seconds(
        "opjudge", "report", "--db", db, "--format=msprobe", "--out", tables
    )
    print(
        f"report on {VERDICTS:,} verdicts:", ", ".join(f"{k} {v:.2f} s" for k, v in figures.items())
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        time_recordings(folder)
        time_debugging(folder)
        time_reproducers(folder)
        with tls_server(folder, folder / "db") as server:
            count_bytes(server)
            time_reports(server)


if __name__ == "__main__":
    main()
