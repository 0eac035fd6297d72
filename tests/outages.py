"""Helps tests that break the way to a server, or read what is left afterwards."""

import contextlib
import json
import shlex
import socket
import threading
from pathlib import Path

from harness import opjudge


def json_lines(path):
    """The whole lines of a file that may be growing, or not there yet."""
    text = Path(path).read_text() if Path(path).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def stored(db):
    return json.loads(opjudge("report", "--db", db, "--format", "json").stdout)


def advised_command(message):
    """The words after `opjudge` of the command that the message ends in."""
    return shlex.split(message[message.rindex("opjudge submit ") :])[1:]


def bytes_in(folder):
    total = 0
    for path in Path(folder).glob("**/*.segment"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


@contextlib.contextmanager
def flaky_link(address, cuts, every):
    """A way to the server, whose first `cuts` connections break after `every` bytes."""
    host, port = address.rsplit(":", 1)
    broken = []

    def carry(source, sink, limit):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                limit -= len(data)
                if limit < 0:
                    broken.append(source)
                    break
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with contextlib.ExitStack() as sockets, contextlib.suppress(OSError):
            while True:
                near = sockets.enter_context(listener.accept()[0])
                far = sockets.enter_context(socket.create_connection((host, int(port))))
                limit = every if len(broken) < cuts else float("inf")
                for way in ((near, far, limit), (far, near, float("inf"))):
                    threading.Thread(target=carry, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"localhost:{listener.getsockname()[1]}", broken
        finally:
            listener.shutdown(socket.SHUT_RDWR)
