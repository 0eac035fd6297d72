"""Drives the `opjudge` command as a user would."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
TIME_LIMIT = 600


def opjudge(*words, **options):
    command = ["opjudge", *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=TIME_LIMIT, check=False, **options
    )


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)


def program(name, *arguments):
    return [sys.executable, str(PROGRAMS / name), *map(str, arguments)]


def python(code):
    return [sys.executable, "-c", code]


def line_of(path, text):
    """`source` for the one line of the file that holds `text`."""
    lines = Path(path).read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if text in line and "line_of" not in line)
    return f"{path}:{number}"


def not_passed(verdicts):
    assert verdicts
    return [(v.op, v.status, v.reason) for v in verdicts if v.status != "pass"]


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    verdicts: list

    def having(self, status):
        return [verdict for verdict in self.verdicts if verdict["status"] == status]


def run(command, *flags, **options):
    """Runs in the current folder, which the `in_scratch_folder` fixture makes a fresh one."""
    lines = Path("verdicts.jsonl")
    lines.unlink(missing_ok=True)
    done = opjudge("run", "--json", lines, *flags, "--", *command, **options)
    text = lines.read_text() if lines.exists() else ""
    verdicts = [json.loads(line) for line in text.splitlines()]
    return Run(done.returncode, done.stdout, done.stderr, verdicts)


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    tls: Path
    db: Path
    # The lines that it has printed so far.
    log: list

    @property
    def flags(self):
        return ["--server", self.address, "--tls", self.tls]


@contextlib.contextmanager
def serve(tls, db, *flags, listen="localhost:0"):
    command = ["opjudge", "serve", "--listen", listen, "--tls", tls, "--db", db, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = [process.stderr.readline()]
        reader = threading.Thread(target=log.extend, args=[process.stderr])
        try:
            while log[-1] and "listening on" not in log[-1]:
                log.append(process.stderr.readline())
            assert log[-1], log
            address = log[-1].split()[-1]
            reader.start()
            yield Server(process, address, tls, db, log)
        finally:
            process.kill()
            if reader.is_alive():
                reader.join()


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def kill_group(leader):
    """Ends a process that was started with `start_new_session`, and all that it has started."""
    os.killpg(leader.pid, signal.SIGKILL)
