"""`opjudge certs`, with no server."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from certificates import certs, refusal
from harness import opjudge
from tls_peer import openssl

pytestmark = pytest.mark.usefixtures("authority")


def is_revoked(certificate):
    verify = "openssl verify -x509_strict -crl_check -CAfile tls/ca.crt -CRLfile tls/ca.crl"
    done = subprocess.run([*verify.split(), certificate], capture_output=True, check=False)
    assert done.returncode == 0 or b"certificate revoked" in done.stderr, done.stderr
    return done.returncode != 0


def test_the_client_of_a_folder_without_records_can_be_renewed_and_revoked():
    shutil.rmtree("tls/issued")
    shutil.copy("tls/client.crt", "first.crt")
    assert "Renewed" in certs("issue", "opjudge client", "--out=tls")
    assert "'opjudge client'" in refusal(opjudge("certs", "revoke", "client", "--tls=tls"))
    certs("revoke", "opjudge client")
    assert is_revoked("first.crt")
    assert is_revoked("tls/client.crt")
    assert not is_revoked("tls/server.crt")


def test_concurrent_commands_lose_nothing():
    def work(number):
        certs("issue", f"team{number}")
        certs("issue", "shared")
        if number % 4:
            certs("revoke", f"team{number}")

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(12)))
    assert [is_revoked(f"team{n}/client.crt") for n in range(12)] == [n % 4 > 0 for n in range(12)]
    assert openssl("pkey -in shared/client.key -pubout") == openssl(
        "x509 -in shared/client.crt -noout -pubkey"
    )
    assert "12 certificates" in certs("revoke", "shared")
    assert Path("shared/client.key").stat().st_mode & 0o777 == 0o600


def test_a_server_always_has_the_loopback_names():
    said = certs("init", "named", "--host", "judge.test", "localhost")
    assert "as judge.test, localhost, 127.0.0.1, ::1." in said


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["alice", "--server"],
        ["alice", "--host=judge"],
        ["../alice"],
        ["a\x1b[2Jb"],
        ["x" * 65],
        ["alice", "--lifetime=0"],
        ["alice", "--out=tls"],
        ["opjudge client", "--out=foreign"],
        ["--server", "--host=a,b"],
    ],
)
def test_a_bad_request_changes_nothing(words):
    def files():
        return {p: p.read_bytes() for p in Path().rglob("*") if p.suffix in (".crt", ".key")}

    certs("init", "foreign")
    before = files()
    assert "\x1b" not in refusal(opjudge("certs", "issue", *words, "--tls=tls"))
    assert files() == before
