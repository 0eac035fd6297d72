"""Sends calls from several clients while the server or a worker is killed, and audits the store.

For the first half of the calls only workers are killed, so that one server lives long enough to
show whether its memory grows.
"""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import harness

# The length of each result tells which call it is, and no two inputs are alike.
CLIENT = """
import sys, numpy, torch
for call in range(int(sys.argv[1])):
    torch.from_numpy(numpy.full(call % 61 + 1, call, numpy.float32)).sin()
"""


def stored(db):
    with contextlib.closing(sqlite3.connect(db)) as database:
        return database.execute("SELECT total(passed + failed + skipped) FROM client").fetchone()[0]


def resident_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(kib) for kib in re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)) / 1024


def kill_a_worker(server, chance):
    with contextlib.suppress(IndexError, OSError):
        os.kill(chance.choice(harness.children(server.process.pid)), signal.SIGKILL)
        return True
    return False


def audit(db, lines, calls_each):
    """Each call is stored once, as passed, and its client has heard just that."""
    with contextlib.closing(sqlite3.connect(db)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        rows = database.execute(
            "SELECT id, count(*), min(sequence), max(sequence), passed, sum(status = 1) "
            "FROM client JOIN verdict ON client = key GROUP BY key"
        ).fetchall()
    whole = (calls_each, 0, calls_each - 1, calls_each, calls_each)
    assert [row[1:] for row in rows] == [whole] * len(lines), rows
    heard = set()
    for path in lines:
        with path.open() as file:
            for call, verdict in enumerate(map(json.loads, file)):
                client, sequence = verdict["id"].split("-")
                found = int(sequence), verdict["status"], verdict["outputs"][0]["shape"]
                assert found == (call, "pass", [call % 61 + 1]), verdict
        assert call + 1 == calls_each
        heard.add(client)
    assert heard == {row[0] for row in rows}
    assert " pass " in harness.opjudge("runs", "--db", db).stdout


def soak(folder, calls, clients, kills, seed):
    """Returns the kills of each kind, and the first server's memory as the calls went by."""
    chance = random.Random(seed)
    tls, db = folder / "tls", folder / "soak.db"
    assert harness.opjudge("certs", "init", tls).returncode == 0
    lines = [folder / f"{client}.jsonl" for client in range(clients)]
    # At these counts of stored verdicts, which leave time for the last kill to hurt.
    moments = sorted(chance.uniform(0.02, 0.9) * calls for _ in range(kills))
    killed, memory, jobs = {"server": 0, "worker": 0}, [], []
    with contextlib.ExitStack() as stack:

        def serve(listen):
            return stack.enter_context(harness.serve(tls, db, "--window=16MiB", listen=listen))

        server = serve("localhost:0")
        for path in lines:
            flags = [*server.flags, "--run-id=soak", "--json", path, "--spill", folder / "spill"]
            command = ["opjudge", "run", *flags, "--", *harness.python(CLIENT), calls // clients]
            jobs.append(subprocess.Popen(map(str, command), stderr=subprocess.PIPE, text=True))
            stack.callback(jobs[-1].terminate)
        while any(job.poll() is None for job in jobs):
            time.sleep(0.02)
            done = stored(db)
            if killed["server"] == 0:
                memory.append((done, resident_mib(server.process.pid)))
            if not moments or done < moments[0]:
                continue
            if moments[0] > calls / 2 and (killed["server"] == 0 or chance.random() < 0.8):
                server.process.kill()
                server.process.wait()
                time.sleep(chance.uniform(0, 0.5))
                server = serve(server.address)
                killed["server"] += 1
            elif kill_a_worker(server, chance):
                killed["worker"] += 1
            else:
                continue
            moments.pop(0)
        for job in jobs:
            summary = job.communicate()[1]
            assert job.returncode == 0, summary
    audit(db, lines, calls // clients)
    return killed, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"calls": 1_000_000, "clients": 8, "kills": 50, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        killed, memory = soak(Path(folder), **vars(options))
    print(f"{options.calls:,} calls stored once each in {time.monotonic() - start:.0f} s")
    print("killed:", killed)
    tenths = [
        max(mib for done, mib in memory if done <= options.calls * tenth / 10)
        for tenth in range(1, 6)
    ]
    print("the server's peak MiB up to each tenth of the calls:", [round(mib) for mib in tenths])
    assert sum(killed.values()) == options.kills
    assert tenths[-1] < 1.25 * tenths[1], "the server's memory grows"


if __name__ == "__main__":
    main()
