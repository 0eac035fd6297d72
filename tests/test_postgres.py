"""PostgreSQL as the store, and replicas that share it."""

import contextlib
import json
import re
import shlex
import subprocess
import threading
from pathlib import Path

import pytest
import torch

from harness import TIME_LIMIT, eventually, opjudge, python, serve
from opjudge import Error, Judge
from outages import json_lines, stored
from postgres import PASSWORD, free_ports, running_postgres
from relay import relay

ROOT = Path(__file__).parents[1]
X = torch.arange(1000.0)

# For each number on its input it makes that many calls. The length of a result tells its call.
CLIENT = python("""import sys, numpy, torch
call = 0
for line in sys.stdin:
    for call in range(call, call + int(line)):
        torch.from_numpy(numpy.full(call % 61 + 1, call, numpy.float32)).sin()
    call += 1
""")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running_postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture
def postgres(shared):
    if shared.process.poll() is not None:
        shared.start()
    shared.query("SET client_min_messages = warning; DROP SCHEMA IF EXISTS opjudge CASCADE")
    return shared


def negate(judge, result=-X):
    return judge.check(torch.ops.aten.neg.default, (X,), {}, result)


def streams(server):
    return sum("stream-opened" in line and "client=ffffffff" not in line for line in server.log)


def test_the_suite_of_every_sink(postgres, monkeypatch):
    monkeypatch.setenv("OPJUDGE_TEST_DATABASE", postgres.url)
    subprocess.run([ROOT / "bazel-bin/server/sink/postgres_test"], check=True, timeout=TIME_LIMIT)
    assert "deadlock" not in postgres.log()


def test_each_command_takes_a_url_and_shows_no_password(postgres, monkeypatch):
    url = f"postgres://judge@127.0.0.1:{postgres.port}/postgres?password={PASSWORD}"
    with Judge(record="recording", run_id="recorded") as judge, judge.capture():
        X.sin()
    with Judge(db=url, run_id="faulty") as judge:
        call = negate(judge, X).id
    done = [
        opjudge("submit", "recording", "--db", url),
        opjudge("run", "--db", postgres.url, "--", "true", f"--db={postgres.url}"),
        opjudge("runs", "--db", url),
        opjudge("repro", call, "--db", url, "--out=first"),
        opjudge("report", "--db", url, "--format=json"),
        opjudge("report", "faulty", "--db", postgres.url),
    ]
    assert re.search("faulty.*fail.*\n.*recorded.*pass", done[2].stdout), done
    assert PASSWORD not in "".join(step.stdout + step.stderr for step in done)
    assert postgres.query("SELECT encode(max(command), 'escape') FROM opjudge.run") == (
        f"true --db=postgresql://judge@127.0.0.1:{postgres.port}/postgres"
    )
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    advice = re.search("opjudge (repro .*)", done[-1].stdout)[1]
    assert opjudge(*shlex.split(advice)).returncode == 0
    assert Path(f"repro-{call}/repro.py").exists()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://judge:hush@{}/postgres", "password authentication failed"),
        ("postgresql://judge@{}/postgres?password=hush", "password authentication failed"),
        ("postgresql://judge:hush@hush@{}/postgres", "percent-encode"),
        ("postgresql://judge:hush/hush@{}/postgres", "percent-encode"),
        ("postgresql://judge:hush%zz@{}/postgres", "percent-encode"),
        ("postgresql://judge@{}/postgres?password=hush&hush", "percent-encode"),
        ("postgresql+psycopg://judge:hush@{}/postgres", "there is no folder"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(postgres, tls, url, cause):
    url = url.format(f"127.0.0.1:{postgres.port}")
    Path("serve.toml").write_text(f'db = "{url}"')
    done = opjudge("serve", "--listen=localhost:0", "--tls", tls, "--config=serve.toml")
    assert (done.returncode, cause in done.stderr, "hush" in done.stderr) == (2, True, False), done
    with pytest.raises(Error, match=cause) as error:
        Judge(db=url)
    assert "hush" not in str(error.value)


def test_misuse_shows_no_password(postgres):
    Path("serve.toml").write_text(f'workers = "{postgres.url}"')
    for words in (["serve", "--config=serve.toml"], ["runs", postgres.url]):
        message = opjudge(*words).stderr
        assert ("judge@" in message, PASSWORD in message) == (True, False), message


@contextlib.contextmanager
def losing_answers(postgres):
    """A way to the database that, once armed, breaks in place of the answer to one COMMIT."""
    armed = threading.Event()

    def lose(data):
        if b"COMMIT" not in data or not armed.is_set():
            return data
        armed.clear()
        return b""

    with relay(("127.0.0.1", postgres.port), lambda: (bytes, lose)) as port:
        yield postgres.url.replace(f":{postgres.port}", f":{port}"), armed


def test_a_commit_whose_answer_is_lost_doubles_nothing(postgres):
    with losing_answers(postgres) as (url, armed), Judge(db=url) as judge:
        negate(judge)
        armed.set()
        assert negate(judge).status == "pass"
        assert not armed.is_set()
    assert postgres.query("SELECT sum(passed) FROM opjudge.client") == "2"
    assert len(stored(postgres.url)["verdicts"]) == 2


def test_a_waiting_client_rides_out_a_long_outage(postgres, tls):
    verdicts = []
    with (
        serve(tls, postgres.url, "--workers=1") as server,
        Judge(server.address, tls) as remote,
        Judge(db=postgres.url) as embedded,
    ):
        waiters = []
        for judge in (remote, embedded):
            negate(judge)
            waiters.append(threading.Thread(target=lambda j=judge: verdicts.append(negate(j, X))))
        postgres.crash()
        for waiter in waiters:
            waiter.start()
        eventually(lambda: any("store-failed" in line for line in server.log))
        status = opjudge("runs", *server.flags).stderr
        postgres.start()
        for waiter in waiters:
            waiter.join()
    # Tensors that were lost on the way would read as zeros, and pass.
    assert [verdict.status for verdict in verdicts] == ["fail", "fail"]
    assert "says: cannot reach the database" in status
    assert PASSWORD not in "".join(server.log) + status


def test_every_call_has_one_verdict_though_a_replica_and_the_database_die(postgres, tls):
    calls = 1500
    with contextlib.ExitStack() as stack:
        replicas = [
            stack.enter_context(serve(tls, postgres.url, "--workers=1", listen="127.0.0.1:0"))
            for _ in range(3)
        ]
        flags = ["--server", "localhost@" + ",".join(r.address for r in replicas), "--tls", tls]
        files = [f"{client}.jsonl" for client in range(4)]
        jobs = []
        for file in files:
            command = ["opjudge", "run", *flags, "--run-id=all", "--spill=spill", "--json", file]
            pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
            jobs.append(subprocess.Popen([*command, "--", *CLIENT], text=True, **pipes))
            stack.callback(jobs[-1].terminate)

        def go_on(until):
            for job in jobs:
                print(calls, file=job.stdin, flush=True)
            eventually(lambda: all(len(json_lines(file)) > until for file in files), TIME_LIMIT)

        go_on(until=0)
        replicas.sort(key=streams)
        replicas.pop().process.kill()
        go_on(until=calls)
        postgres.crash()
        for job in jobs:
            print(calls, file=job.stdin, flush=True)
        postgres.start()
        for job in jobs:
            summary = job.communicate(timeout=TIME_LIMIT)[1]
            assert job.returncode == 0, summary

        heard = [json_lines(file) for file in files]
        for verdicts in heard:
            found = [
                (v["id"].split("-")[1], v["status"], v["outputs"][0]["shape"]) for v in verdicts
            ]
            assert found == [(str(i), "pass", [i % 61 + 1]) for i in range(3 * calls)]
        assert postgres.query("SELECT sum(passed) FROM opjudge.client") == str(12 * calls)

        def ask(replica, *words):
            return opjudge(*words, f"--server=localhost@{replica.address}", "--tls", tls)

        for replica in replicas:
            report = json.loads(ask(replica, "report", "all", "--format=json").stdout)
            ids = [verdict["id"] for verdict in report["verdicts"]]
            assert sorted(ids) == sorted(verdict["id"] for lines in heard for verdict in lines)
            assert " pass " in ask(replica, "runs").stdout
        with Judge(f"localhost@{replicas[0].address}", tls) as judge:
            call = negate(judge, X).id
        assert ask(replicas[1], "repro", call, "--out=repro").returncode == 0
    assert "deadlock" not in postgres.log()


def test_clients_spread_over_the_addresses_of_a_name(postgres):
    assert opjudge("certs", "init", "tls", "--host=judge.localhost").returncode == 0
    Path("hosts").write_text("127.0.0.2 judge.localhost\n127.0.0.3 judge.localhost\n")
    (port,) = free_ports(1)
    # Only this command sees the file as /etc/hosts, and gRPC then asks the C library for the name.
    script = 'mount --bind hosts /etc/hosts && GRPC_DNS_RESOLVER=native exec "$@"'
    job = ["opjudge", "run", f"--server=judge.localhost:{port}", "--tls=tls", "--"]
    ranks = "import os, torch\nfor _ in range(6):\n"
    ranks += "    if not os.fork(): torch.ones(1); raise SystemExit\n    os.wait()"
    with (
        serve("tls", postgres.url, "--workers=1", listen=f"127.0.0.2:{port}") as first,
        serve("tls", postgres.url, "--workers=1", listen=f"127.0.0.3:{port}") as second,
    ):
        namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
        subprocess.run([*namespace, *job, *python(ranks)], check=True, timeout=TIME_LIMIT)
        eventually(lambda: streams(first) > 1 and streams(second) > 1, 10)


def test_each_listed_replica_needs_a_certificate_for_the_name(tls):
    with serve(tls, "results.db", "--workers=1", listen="127.0.0.1:0") as server:
        for name, status in {"localhost": 0, "other.test": 2}.items():
            done = opjudge("runs", f"--server={name}@{server.address}", "--tls", tls)
            assert done.returncode == status, done.stderr
        assert "certificate" in done.stderr
    assert "HOST@IPV4:PORT" in opjudge("runs", "--server=a@b:1", "--tls", tls).stderr
