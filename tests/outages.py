"""Helps tests that break the way to a server, or read what is left afterwards."""

import contextlib
import json
import shlex
from pathlib import Path

from harness import opjudge
from relay import relay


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

    def new_edits():
        limit = every if len(broken) < cuts else float("inf")

        def cut(data):
            nonlocal limit
            limit -= len(data)
            if limit >= 0:
                return data
            broken.append(data)
            return b""

        return cut, bytes

    with relay((host, int(port)), new_edits) as way:
        yield f"localhost:{way}", broken
