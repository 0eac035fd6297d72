"""Encrypted keys."""

import contextlib
import os
import pty
import subprocess
import termios
from pathlib import Path

import pytest

from certificates import certs, noticed, passes, refusal, serve, stored_runs
from harness import eventually, opjudge
from opjudge import Judge
from tls_peer import openssl

pytestmark = pytest.mark.usefixtures("authority")


SECRET = "correct horse é"


def encrypt(key, *flags):
    openssl(f"pkey -in {key} -out locked -aes256 -passout", f"pass:{SECRET}", *flags)
    os.replace("locked", key)


def test_encrypted_keys_take_their_passphrase_from_a_file():
    encrypt("tls/ca.key")
    encrypt("tls/server.key")
    encrypt("tls/client.key", "-traditional")
    Path("secret").write_bytes(f"\ufeff{SECRET}\r\n\r\n".encode())
    Path("wrong").write_text("incorrect\n")
    issue = ["certs", "issue", "--server", "--tls=tls"]
    for command in [issue, ["serve", "--listen=localhost:0", "--tls=tls"]]:
        assert "--passphrase-file" in refusal(opjudge(*command, start_new_session=True))
        assert "does not open" in refusal(opjudge(*command, "--passphrase-file=wrong"))

    with serve("tls", "--passphrase-file=secret") as server:
        with noticed(server, "certificates-reloaded"):
            certs("issue", "--server", "--passphrase-file=secret")
        assert "ENCRYPTED" in Path("tls/server.key").read_text()
        with Judge(server.address, "tls", passphrase_file="secret") as judge:
            assert passes(judge)
        with open("secret") as file:
            flag = f"--passphrase-file=/dev/fd/{file.fileno()}"
            show = ["sh", "-c", "env; ls -l /proc/$$/fd"]
            child = opjudge("run", *server.flags, flag, "--", *show, pass_fds=[file.fileno()])
    assert "OPJUDGE_AGENT" in child.stdout
    assert os.path.abspath("secret") not in child.stdout
    assert "horse" not in child.stdout + child.stderr + "".join(server.log)


@contextlib.contextmanager
def typing_on_a_terminal(keys, *words):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "opjudge", *words]
    with subprocess.Popen(command, stdin=theirs, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: not termios.tcgetattr(theirs)[3] & termios.ECHO)
            shown = os.read(ours, 4096)
            os.write(ours, keys.encode())
            yield process
            assert termios.tcgetattr(theirs)[3] & termios.ECHO
            os.set_blocking(ours, False)
            with contextlib.suppress(BlockingIOError):
                shown += os.read(ours, 4096)
            assert shown.startswith(b"Passphrase for tls/")
            assert b"horse" not in shown
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_encrypted_keys_take_their_passphrase_from_a_prompt():
    for stem in ["ca", "server", "client"]:
        encrypt(f"tls/{stem}.key")
    line = SECRET + "\n"
    listen = ["serve", "--listen=localhost:0", "--tls=tls", "--db=results.db", "--workers=1"]
    with typing_on_a_terminal("\x03", *listen) as interrupted:
        assert interrupted.wait(120) == 2

    with typing_on_a_terminal(line, *listen) as server:
        address = next(text for text in server.stderr if "listening on" in text).split()[-1]
        with typing_on_a_terminal(line, "certs", "issue", "--server", "--tls=tls") as issue:
            assert issue.wait(120) == 0
        assert "certificates-reloaded" in next(t for t in server.stderr if "reloaded" in t)
        run = ["run", "--server", address, "--tls=tls", "--run-id=typed", "sh", "-c", "exit 7"]
        with typing_on_a_terminal(line, *run) as client:
            assert client.wait(120) == 7
    assert stored_runs() == ["typed"]
