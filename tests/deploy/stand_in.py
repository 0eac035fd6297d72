"""Runs what a unit or a pod would, with its paths under a folder and its ports on the loopback."""

import contextlib
import re
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from harness import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
# Unlike urlopen, it heeds no proxy variable.
DIRECT = urllib.request.ProxyHandler({})


def localize(text):
    text = re.sub(r"/(etc|var/lib|opt)/opjudge\b", lambda path: f"{Path.cwd()}{path[0]}", text)
    return re.sub(r"(0\.0\.0\.0|127\.0\.0\.1):(7443|9464)", "127.0.0.1:0", text)


def place(path):
    local = Path(localize(path))
    local.parent.mkdir(parents=True, exist_ok=True)
    return local


def http_status(port, path, timeout=60):
    try:
        url = f"http://127.0.0.1:{port}{path}"
        return urllib.request.build_opener(DIRECT).open(url, timeout=timeout).status
    except urllib.error.HTTPError as error:
        return error.code


class Daemon:
    def __init__(self, process, log):
        self.process = process
        self.log = log

    def port(self, announcement):
        def found():
            text = self.log.read_text()
            assert self.process.poll() is None, text
            return re.search(announcement + r"(\d+)\n", text)

        eventually(found)
        return int(found()[1])

    def address(self):
        return f"localhost:{self.port('listening on 127.0.0.1:')}"


@contextlib.contextmanager
def daemon(command, log, **options):
    with open(log, "w") as file, subprocess.Popen(command, stderr=file, **options) as process:
        try:
            yield Daemon(process, Path(log))
        finally:
            process.kill()
