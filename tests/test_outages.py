"""Each call gets one verdict, or is accounted for, whatever becomes of the server."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch

from harness import TIME_LIMIT, children, eventually, opjudge, python, serve
from opjudge import Error, Judge
from outages import advised_command, bytes_in, flaky_link, json_lines, stored

# More calls than a process may keep in memory.
MANY = 9000

# For each number on its input it makes a step of that many calls, between two empty lines.
TRAINING = python("""import sys, torch, opjudge
for line in sys.stdin:
    print(flush=True)
    for i in range(int(line)): torch.full((4,), i + 0.5)
    opjudge.mark_step()
    print(flush=True)
""")


class Job:
    def __init__(self, process):
        self.process = process
        self.calls = 0

    def start(self, calls):
        self.calls += calls
        print(calls, file=self.process.stdin, flush=True)
        self.wait()

    def wait(self):
        assert self.process.stdout.readline() == "\n"

    def train(self, calls):
        self.start(calls)
        self.wait()

    def is_held(self):
        """After `start`: whether the training has gone to sleep in the middle of its step."""
        (training,) = children(self.process.pid)
        return "State:\tS" in Path(f"/proc/{training}/status").read_text()

    def finish(self):
        self.stderr = self.process.communicate(timeout=TIME_LIMIT)[1]
        return self.process.returncode


@contextlib.contextmanager
def running(server, *flags):
    command = ["opjudge", "run", *server.flags, "--spill=spill", "--json=v.jsonl", *flags, "--"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, *TRAINING], text=True, process_group=0, **pipes) as process:
        try:
            job = Job(process)
            job.train(1)
            eventually(lambda: json_lines("v.jsonl"))
            yield job
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def own(tls):
    with serve(tls, "results.db", "--workers=1") as server:
        yield server


def kill(server):
    server.process.kill()
    server.process.wait()


def restarted(server):
    return serve(server.tls, server.db, "--workers=1", listen=server.address)


def assert_stored_once(db, calls):
    verdicts = stored(db)["verdicts"]
    assert [int(verdict["id"].split("-")[1]) for verdict in verdicts] == list(range(calls))
    assert {verdict["status"] for verdict in verdicts} == {"pass"}
    assert "Incomplete" not in opjudge("report", "--db", db).stdout


def assert_ends_well(job, db):
    assert job.finish() == 0, job.stderr
    assert_stored_once(db, job.calls)
    assert [v["id"] for v in json_lines("v.jsonl")] == [v["id"] for v in stored(db)["verdicts"]]
    assert list(Path("spill").iterdir()) == []


def test_the_job_goes_on_while_the_server_is_killed(own):
    with running(own) as job:
        job.train(2000)
        kill(own)
        job.train(MANY)
        assert bytes_in("spill") > 0
        with restarted(own):
            job.train(2000)
        with restarted(own):
            eventually(lambda: bytes_in("spill") == 0)
            job.train(10)
            assert_ends_well(job, own.db)


def test_the_job_goes_on_while_the_server_is_frozen(own):
    with running(own, "--max-stall=12s") as job:
        own.process.send_signal(signal.SIGSTOP)
        job.train(MANY)
        assert bytes_in("spill") > 0
        own.process.send_signal(signal.SIGCONT)
        assert_ends_well(job, own.db)


def test_a_killed_worker_costs_no_call(own):
    with running(own) as job:
        job.train(3000)
        for worker in children(own.process.pid):
            os.kill(worker, signal.SIGKILL)
        job.train(100)
        assert_ends_well(job, own.db)


def test_a_cut_connection_costs_no_call(own):
    with (
        flaky_link(own.address, cuts=4, every=300_000) as (address, broken),
        Judge(address, own.tls, spill="spill") as judge,
        judge.capture(),
    ):
        for i in range(500):
            torch.full((1000,), i + 0.5)
    assert len(broken) == 4
    assert len(judge.verdicts()) == 500
    assert_stored_once(own.db, 500)


def test_past_the_cap_and_the_stall_limit_calls_are_counted_until_there_is_room(own):
    with running(own, "--max-spill=64KiB", "--max-stall=3s") as job:
        kill(own)
        job.train(MANY + 1000)
        assert 0 < bytes_in("spill") <= 64 << 10
        with restarted(own):
            eventually(lambda: job.train(1) or json_lines("v.jsonl")[-1]["step"] > 1)
            assert job.finish() == 2
    report = stored(own.db)
    (unchecked,) = report["unchecked"]
    assert unchecked["kind"] == "stalled"
    assert report["totals"]["passed"] + unchecked["count"] == job.calls
    assert report["totals"]["calls"] == job.calls
    for summary in (job.stderr, opjudge("report", "--db", own.db).stdout):
        assert f"{unchecked['count']:,} calls went unchecked" in summary


def test_ctrl_c_ends_a_held_training_and_leaves_a_recording(own):
    with running(own, "--max-spill=64KiB", "--max-stall=1h") as job:
        kill(own)
        job.train(8192)
        eventually(lambda: bytes_in("spill") > 60 << 10)
        job.start(MANY)
        eventually(job.is_held)
        job.process.send_signal(signal.SIGINT)
        assert job.finish() == 128 + signal.SIGINT
    assert "undelivered" in job.stderr
    with restarted(own):
        submitted = opjudge(*advised_command(job.stderr))
    assert "1 judged earlier" in submitted.stderr
    totals = stored(own.db)["totals"]
    assert (totals["passed"] > 8192, totals["undelivered"]) == (True, 0)


def test_a_judge_that_is_refused_names_the_command_that_completes_its_run(own):
    judge = Judge(own.address, own.tls, spill="my spill", run_id="kept")
    with judge.capture():
        x = torch.ones(3)
    judge.wait()
    kill(own)
    shutil.copytree(own.tls, "revoking")
    assert opjudge("certs", "revoke", "opjudge client", "--tls", "revoking").returncode == 0
    with serve(Path("revoking"), "other.db", "--workers=1", listen=own.address):
        with judge.capture():
            x.exp()
        with pytest.raises(Error, match="opjudge submit") as error:
            judge.wait()
        with judge.capture():
            x.log()
        with pytest.raises(Error):
            judge.close()
    with restarted(own):
        submitted = opjudge(*advised_command(str(error.value)), cwd="/")
    assert submitted.returncode == 0, submitted.stderr
    assert "2 passed, 0 failed, 0 skipped, 1 judged earlier, of 3 calls" in submitted.stderr
    assert_stored_once(own.db, 3)


def test_an_exception_leaves_a_spill_whose_submit_answers_for_the_whole_run(own, capfd):
    with (
        contextlib.suppress(KeyError),
        Judge(own.address, own.tls, spill="spill") as judge,
        judge.capture(),
    ):
        torch.ones(3)
        judge.wait()
        kill(own)
        torch.ones(4)
        raise KeyError
    stderr = capfd.readouterr().err
    command = advised_command(stderr)
    assert "Incomplete" in opjudge("report", "--db", own.db).stdout
    assert Path(command[1]).name in opjudge("submit", "spill").stderr

    elsewhere = opjudge("submit", command[1], "--db", "fresh.db")
    assert (elsewhere.returncode, "is incomplete" in elsewhere.stderr) == (2, True)
    with restarted(own):
        submitted = opjudge(*command)
    assert (submitted.returncode, "as stored, has 2 passed" in submitted.stderr) == (0, True)
    assert_stored_once(own.db, 2)


def test_a_spill_folder_that_takes_no_files_is_refused(own):
    result = opjudge("run", *own.flags, "--spill=/proc", "--", "true")
    assert (result.returncode, "cannot write /proc" in result.stderr) == (2, True)
