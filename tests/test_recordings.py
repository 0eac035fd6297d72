"""`opjudge run --record` and `opjudge submit`."""

import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import TIME_LIMIT, Run, eventually, opjudge, python, run
from outages import advised_command, json_lines, stored

VERSION_1 = Path(__file__).parent / "fixtures" / "recording" / "v1"

FAULTY = python("""import os, torch
torch.manual_seed(0)
kernels = torch.library.Library("aten", "IMPL")
kernels.impl("tanh", lambda x: x.sin(), "CPU")
x = torch.randn(64, 64)
for _ in range(20): x = (x.t() @ x).tanh()
if os.fork() == 0:
    x.exp()
else:
    os.wait()
""")


def submit(folder, *flags):
    done = opjudge("submit", folder, "--json", "submitted.jsonl", *flags)
    return Run(done.returncode, done.stdout, done.stderr, json_lines("submitted.jsonl"))


def without_ids(verdicts):
    return sorted(json.dumps({**verdict, "id": None}) for verdict in verdicts)


@pytest.fixture
def segment():
    """The one segment with calls, of a copy of the fixture in the folder "copy"."""
    shutil.copytree(VERSION_1, "copy")
    (path,) = Path("copy").glob("*/0*.segment")
    return path


def test_a_recording_gets_the_verdicts_of_a_live_run_once(server):
    live = run(FAULTY, "--standard", "msprobe", "--db", "live.db")
    flags = ["--record", "it's here", "--standard", "msprobe", "--run-id", "recorded"]
    recorded = opjudge("run", *flags, "--", *FAULTY)
    assert recorded.returncode == 0
    assert f"Run recorded: {len(live.verdicts)} recorded" in recorded.stderr
    assert not Path("opjudge.db").exists()
    assert not any(path.stat().st_mode & 0o077 for path in Path("it's here").glob("**"))

    first = submit(advised_command(recorded.stderr)[1])
    report = stored("opjudge.db")
    again = submit("it's here")
    assert stored("opjudge.db") == report
    assert (report["run"]["name"], report["run"]["standard"]) == ("recorded", "msprobe")
    assert "tanh" in report["run"]["command"]
    for result in (first, again, submit("it's here", *server.flags)):
        assert (result.status, live.status) == (1, 1)
        assert without_ids(result.verdicts) == without_ids(live.verdicts)
        assert re.sub(r" --server \S+ --tls \S+", "", result.stderr) == opjudge("report").stdout


def test_version_1_stays_readable():
    result = submit(VERSION_1)
    assert result.status == 0
    assert [(v["op"], v["status"]) for v in result.verdicts] == [
        ("aten::ones", "pass"),
        ("aten::exp", "pass"),
        ("aten::mm", "pass"),
    ]


@pytest.mark.parametrize("crashed", [False, True])
def test_a_torn_tail_loses_only_the_torn_call(segment, crashed):
    os.truncate(segment, segment.stat().st_size - 5)
    if crashed:
        segment.with_name("end.segment").unlink()
    result = submit("copy")
    assert (result.status, len(result.having("pass"))) == (2, 2)
    assert "torn tail" in result.stderr
    assert ("not finished" if crashed else "1 undelivered") in result.stderr

    assert submit(VERSION_1).status == 0
    assert opjudge("report").stdout == "Run fixture: 3 passed, 0 failed, 0 skipped\n"


def test_damage_costs_its_call_and_is_reported(segment):
    segment.write_bytes(segment.read_bytes().replace(b"aten::exp", b"aten::log"))
    result = submit("copy")
    assert result.status == 2
    assert [verdict["op"] for verdict in result.having("pass")] == ["aten::ones", "aten::mm"]
    assert "damaged bytes" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["submit", "missing"], "missing"),
        (["submit", "."], "holds no recording"),
        (["run", "--record=r", "--standard=lenient", "--", "true"], "lenient"),
        (["run", "--record=r", "--json=v", "--", "true"], "opjudge submit"),
        (["run", "--record=", "--", "true"], "empty"),
        (["run", "--record", __file__, "--", "true"], "Not a directory"),
    ],
)
def test_misuse_gets_one_line_and_leaves_nothing(words, cause, tmp_path):
    result = opjudge(*words)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, cause in line) == (2, True), line
    assert list(tmp_path.iterdir()) == []


def test_a_recording_can_be_submitted_under_a_second_name():
    first = submit(VERSION_1)
    second, again = (submit(VERSION_1, "--run-id", "other") for _ in range(2))
    assert (first.status, second.status, again.status) == (0, 0, 0)
    assert second.verdicts == again.verdicts
    assert second.verdicts[0]["id"] != first.verdicts[0]["id"]
    assert opjudge("report").stdout == "Run other: 3 passed, 0 failed, 0 skipped\n"


def test_a_delivery_error_is_not_taken_for_an_unfinished_process():
    result = opjudge("submit", VERSION_1, "--json", "/dev/full")
    assert (result.returncode, "/dev/full" in result.stderr) == (2, True)
    assert "not finished" not in result.stderr


def test_watching_a_folder_that_never_comes_is_no_success():
    command = ["opjudge", "submit", "--watch", "typo"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watcher:
        line = watcher.stderr.readline()
        watcher.terminate()
    assert ("waiting for the folder" in line, watcher.returncode) == (True, 2)


def test_a_server_that_is_not_there_gets_one_line(tls):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = submit(VERSION_1, "--server", address, "--tls", tls)
    (line,) = result.stderr.splitlines()
    assert (result.status, address in line) == (2, True)


def test_a_full_disk_leaves_a_readable_recording():
    code = "import torch\nfor i in range(100): torch.full((1 << 18,), i + 0.5)\nprint('done')"
    command = ["opjudge", "run", "--record", "calls", "--", "sh", "-c", 'read go; exec "$@"', "sh"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, *python(code)], text=True, **pipes) as process:
        # Once the command has started, so that the limit is the agent's alone.
        eventually(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20 << 20, 20 << 20))
        stdout, stderr = process.communicate("\n", TIME_LIMIT)
    assert (process.returncode, stdout) == (2, "done\n")
    assert "File too large; name a writable folder with room to spare" in stderr

    result = submit("calls")
    kept = len(result.having("pass"))
    assert (result.status, 10 < kept < 20) == (2, True)
    assert f"{kept} recorded, {100 - kept} undelivered" in stderr
    assert "torn" not in result.stderr


def test_watch_takes_growing_files_and_new_runs(segment):
    whole, end = segment.read_bytes(), segment.with_name("end.segment")
    end.rename("end")
    segment.write_bytes(whole[:-5])
    command = ["opjudge", "submit", "--watch", "copy", "--json", "watched.jsonl"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            eventually(lambda: len(json_lines("watched.jsonl")) == 2)
            with segment.open("ab") as file:
                file.write(whole[-5:])
            Path("end").rename(end)
            assert watcher.stderr.readline() == "Run fixture: 3 passed, 0 failed, 0 skipped\n"
            later = python("import torch; torch.ones(2)")
            opjudge("run", "--record", "copy", "--run-id", "later", "--", *later)
            assert watcher.stderr.readline() == "Run later: 1 passed, 0 failed, 0 skipped\n"
        finally:
            watcher.send_signal(signal.SIGTERM)
        assert (watcher.stderr.read(), watcher.wait()) == ("", 0)
    assert len(json_lines("watched.jsonl")) == 4
