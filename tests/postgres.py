"""A private PostgreSQL server on a loopback port. `./dev` says where its programs are."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

from harness import eventually

PASSWORD = "not-for-logs"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def command(name, *words):
    # It refuses to run as root. In this namespace it has another id, and root's own files.
    wrapper = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
    return [*wrapper, f"{os.environ['OPJUDGE_POSTGRES']}/bin/{name}", *map(str, words)]


class Postgres:
    def __init__(self, folder):
        self.folder = Path(folder)
        (self.port,) = free_ports(1)
        self.url = f"postgresql://judge:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        flags = ["--username=judge", "--auth=scram-sha-256", "--no-locale", "--no-sync"]
        flags += [f"--pwfile={self.folder}/password", "--encoding=UTF8", self.folder / "data"]
        subprocess.run(command("initdb", *flags), check=True, stdout=subprocess.DEVNULL)

    def start(self):
        flags = ["-D", self.folder / "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command("postgres", *flags), stderr=log)

        def is_ready():
            assert self.process.poll() is None, self.log()
            return subprocess.call(command("pg_isready", "--quiet", "--dbname", self.url)) == 0

        eventually(is_ready)

    def crash(self):
        """Ends it at once, so that it has to recover from its log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def query(self, sql):
        words = command("psql", "-XAtq", "--command", sql, self.url)
        return subprocess.check_output(words, text=True).strip()


@contextlib.contextmanager
def running_postgres(folder):
    server = Postgres(folder)
    try:
        server.start()
        yield server
    finally:
        server.crash()
