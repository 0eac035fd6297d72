"""What an operator sees of a server, and what one client sees of another."""

import contextlib
import json
import re
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import urllib.request
from pathlib import Path

import pytest
import torch

import harness
import opjudge
from harness import eventually

STORES = Path(__file__).parent / "fixtures" / "stores"


def judge_one_call(server, tls, run_id):
    with opjudge.Judge(server.address, tls, run_id=run_id) as judge:
        x = torch.arange(1000.0)
        return [judge.check(torch.ops.aten.neg.default, (x,), {}, -x) for _ in range(2)]


def ask(server, tls, *words):
    return harness.opjudge(*words, "--server", server.address, "--tls", tls)


def events(server):
    return [line.split()[1] for line in server.log if line[:2].isdigit()]


def test_a_run_belongs_to_the_name_in_the_certificate(lab):
    absent = [ask(lab, "blue", "report", name).stderr for name in ("secret", "red/secret")]
    reds = judge_one_call(lab, "red", "secret")
    assert [ask(lab, "blue", "report", name).stderr for name in ("secret", "red/secret")] == absent
    assert "secret" not in ask(lab, "blue", "runs").stdout
    assert "no runs" in ask(lab, "blue", "report").stderr

    blues = judge_one_call(lab, "blue", "secret")
    for who, name, verdicts in [
        ("red", "secret", reds),
        ("blue", "secret", blues),
        ("admin", "red/secret", reds),
    ]:
        report = json.loads(ask(lab, who, "report", name, "--format=json").stdout)
        assert [v["id"] for v in report["verdicts"]] == [v.id for v in verdicts]
    assert "several owners" in ask(lab, "admin", "report", "secret").stderr
    assert ask(lab, "admin", "runs").stdout == harness.opjudge("runs", "--db", lab.db).stdout
    assert re.search(r"(?s)secret .* red\n.*secret .* blue\n", ask(lab, "admin", "runs").stdout)


def test_status_shows_the_open_runs_that_the_client_may_see(lab):
    with opjudge.Judge(lab.address, "red", run_id="going") as judge:
        judge.check(torch.ops.aten.neg.default, (torch.ones(1),), {}, torch.ones(1))
        shown = {who: ask(lab, who, "status").stdout for who in ("red", "blue", "admin")}
        assert "1 failed" in ask(lab, "red", "report").stdout
    assert [("red/going" in text) for text in shown.values()] == [True, False, True]
    assert re.search(
        r"your name +blue\n(?s:.*)verdicts fail +1\n(?s:.*)streams +1\n", shown["blue"]
    )


def test_metrics_and_the_log_follow_a_run(tls):
    with harness.serve(tls, "results.db", "--workers=1", "--metrics=127.0.0.1:0") as server:
        port = re.search(r"metrics port=(\d+)", "".join(server.log))[1]
        judge_one_call(server, tls, 'a "quoted" run')
        eventually(lambda: "stream-closed" in events(server))

        def read():
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://127.0.0.1:{port}/metrics") as page:
                lines = re.findall(r"(?m)^opjudge_(\S+) (\S+)$", page.read().decode())
            return {name: float(value) for name, value in lines}

        eventually(lambda: read()["streams"] == 0)
        metrics = read()
    assert metrics["calls_total"] == metrics['verdicts_total{status="pass"}'] == 2
    assert (metrics["tensor_bytes_total"], metrics["received_bytes_total"]) == (16000, 8000)
    assert metrics["queued_calls"] == metrics["held_bytes"] == metrics["worker_restarts_total"] == 0
    assert {"run-created", "stream-opened"} < set(events(server))
    assert r'run="a \"quoted\" run"' in "".join(server.log)


def test_a_connection_that_stays_silent_is_closed(tls):
    with harness.serve(tls, "results.db", "--workers=1", "--metrics=127.0.0.1:0") as server:
        ports = [
            server.address.rpartition(":")[2],
            re.search(r"metrics port=(\d+)", "".join(server.log))[1],
        ]
        # gRPC's own limit would be two minutes.
        silent = [socket.create_connection(("127.0.0.1", port), timeout=100) for port in ports]
        for connection in silent:
            with connection, connection.makefile("rb") as answer:
                assert b"opjudge_" not in answer.read()
        assert ask(server, tls, "status").returncode == 0


def test_a_hangup_is_ignored(tls):
    with harness.serve(tls, "results.db", "--workers=1") as server:
        server.process.send_signal(signal.SIGHUP)
        assert judge_one_call(server, tls, "after")[0].status == "pass"


def test_without_an_address_for_metrics_there_is_one_port(server):
    files = Path(f"/proc/{server.process.pid}/fd")
    sockets = {str(file.readlink()) for file in files.iterdir() if file.exists()}
    tables = [Path(f"/proc/net/{name}") for name in ("tcp", "tcp6")]
    rows = [line.split() for t in tables if t.exists() for line in t.read_text().splitlines()]
    listening = [row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert {int(row[1].split(":")[1], 16) for row in listening} == {
        int(server.address.split(":")[1])
    }


def test_retention_deletes_a_run_once_it_is_closed_and_old(tls):
    with harness.serve(tls, "results.db", "--workers=1", "--keep-age=3s") as server:
        with opjudge.Judge(server.address, tls, run_id="open") as judge:
            judge.check(torch.ops.aten.neg.default, (torch.ones(1),), {}, -torch.ones(1))
            judge_one_call(server, tls, "closed")
            eventually(lambda: "run-deleted" in events(server))
            listed = ask(server, tls, "runs").stdout
        assert ("open" in listed, "closed" in listed) == (True, False)


def test_sigterm_answers_the_calls_in_hand_and_exits(tls):
    with harness.serve(tls, "results.db", "--workers=1") as server:
        code = "import torch\nx = torch.ones(300, 300)\nfor _ in range(10**6): x @ x"
        command = ["opjudge", "run", *server.flags, "--spill=spill", "--", *harness.python(code)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as job:
            try:
                eventually(lambda: re.search(r"pass +[1-9]", ask(server, tls, "status").stdout))
                server.process.send_signal(signal.SIGTERM)
                assert server.process.wait() == 0
            finally:
                harness.kill_group(job)
    assert events(server)[-3:] == ["draining", "stream-closed", "stopped"]
    assert "incomplete" in harness.opjudge("runs", "--db", server.db).stdout


def test_a_client_that_vanishes_frees_what_it_held(tls):
    with harness.serve(tls, "results.db", "--workers=1") as server:
        code = "import time, torch\ntorch.randn(10**6).neg()\ntime.sleep(600)"
        command = ["opjudge", "run", *server.flags, "--", *harness.python(code)]
        with subprocess.Popen(command, start_new_session=True) as job:
            try:
                eventually(lambda: re.search(r"pass +2\n", ask(server, tls, "status").stdout))
                assert not re.search(r"held bytes +0\n", ask(server, tls, "status").stdout)
            finally:
                harness.kill_group(job)
        eventually(lambda: re.search(r"held bytes +0\n", ask(server, tls, "status").stdout))
        assert "incomplete" in ask(server, tls, "runs").stdout


def test_a_full_disk_is_named_and_damages_nothing(tls):
    with harness.serve(tls, "results.db", "--workers=1") as server:
        judge_one_call(server, tls, "before")
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
        with pytest.raises(opjudge.Error, match="free some space"):
            judge_one_call(server, tls, "during")
        assert "free some space" in ask(server, tls, "status").stderr
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        assert ask(server, tls, "status").returncode == 0
        eventually(lambda: {"store-failed", "store-recovered"} < set(events(server)))
        judge_one_call(server, tls, "after")
    assert len(re.findall(" pass ", harness.opjudge("runs", "--db", server.db).stdout)) == 2
    with contextlib.closing(sqlite3.connect(server.db)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: ("\ufeff\n" + text).replace("\n", "\r\n\r\n").encode(),
        lambda text: text.replace("keep-age", "Keep_Age").replace(" = ", "=").encode(),
    ],
)
def test_a_configuration_gives_what_the_flags_leave_out(tls, save):
    text = '# Ours.\nworkers = 1\ndb = "unused.db"\nkeep-age = "30d"\nwindow = 64MiB\n'
    text += 'reader = ["admin", "opjudge client"]  # Both.\nplugin = []\nmetrics = "127.0.0.1:0"\n'
    Path("serve.toml").write_bytes(save(text))
    with harness.serve(tls, "results.db", "--config=serve.toml") as server:
        assert re.search(r"reader\)\n(?s:.*)\nworkers +1\n", ask(server, tls, "status").stdout)
    assert ("metrics" in events(server), Path("unused.db").exists()) == (True, False)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"wokers = 1", "unknown name 'wokers'"),
        (b"workers: 1", "NAME = VALUE"),
        (b"workers = many", "--workers"),
        (b"workers = 1\nworkers = 2", "--workers"),
        (b"keep-age = 3weeks", "--keep-age"),
        (b'reader = ["bob"\ndb = "wanted.db"', "line 1"),
        (b"\nreader = alice smith", "line 2"),
        (b'db = "unterminated', "line 1"),
        (b'listen = "localhost:0"\ntls = certs\ndb = ""', "--db"),
        (b"keep-size = 1.5GiB", "1536MiB"),
        (b"[serve]\nworkers = 1", "section"),
        ("workers = 1".encode("utf-16"), "UTF-8"),
        (b"tls = certs", "--listen is required"),
    ],
)
def test_a_bad_configuration_is_refused_by_name(content, named):
    Path("serve.toml").write_bytes(content)
    done = harness.opjudge("serve", "--config=serve.toml")
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("fixture", sorted(STORES.iterdir()), ids=lambda path: path.stem)
def test_a_database_of_an_earlier_schema_opens_whole(fixture):
    shutil.copy(fixture, "old.db")
    before = harness.opjudge("report", "--db=old.db", "--format=json").stdout
    assert Path("old.db").read_bytes() == fixture.read_bytes()
    assert json.loads(before)["totals"]["passed"] == 4
    call = json.loads(before)["verdicts"][0]["id"]
    assert "did not fail" in harness.opjudge("repro", call, "--db=old.db", "--out=unused").stderr

    assert harness.run(harness.python("import torch; torch.ones(1)"), "--db=old.db").status == 0
    assert harness.opjudge("report", "first", "--db=old.db", "--format=json").stdout == before
    assert len(re.findall(" pass ", harness.opjudge("runs", "--db=old.db").stdout)) == 2
