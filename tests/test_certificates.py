"""Who gets in, and how certificates are renewed and revoked while a server runs."""

import contextlib
import os
import shutil
import ssl
import time
from pathlib import Path

import pytest

import harness
from certificates import certs, logged, noticed, passes, refusal, serve, stored_runs
from harness import eventually, opjudge
from opjudge import Error, Judge
from tls_peer import Peer, knock, openssl, sign

pytestmark = pytest.mark.usefixtures("authority")


def put(path, content):
    Path("draft").write_bytes(content)
    os.replace("draft", path)


def presented_by(server):
    with Peer(server, "tls") as peer:
        peer.socket.do_handshake()
        return ssl.DER_cert_to_PEM_cert(peer.socket.getpeercert(binary_form=True))


def test_only_a_valid_certificate_gets_in():
    past = ["-not_before", "20200101000000Z", "-not_after", "20210101000000Z"]
    future = ["-not_before", "20900101000000Z", "-not_after", "20910101000000Z"]
    sign("expired/client", "tls/ca", "/CN=expired", *past)
    sign("early/client", "tls/ca", "/CN=early", *future)
    certs("init", "foreign")
    subject = openssl("x509 -in tls/ca.crt -noout -subject -nameopt compat").strip()
    sign("twin/ca", None, subject.removeprefix("subject="), ca=True)
    sign("twin/client", "twin/ca", "/CN=twin")
    sign("self/client", None, "/CN=self")
    sign("child/client", "tls/client", "/CN=child")
    for forged, issuer in [("twin", "twin/ca.crt"), ("child", "tls/client.crt")]:
        with open(f"{forged}/client.crt", "a") as chain:
            chain.write(Path(issuer).read_text())
    sign("short/client", "tls/ca", "/CN=short", key="rsa:1536")
    sign("sha1/client", "tls/ca", "/CN=sha1", "-sha1")
    sign("double/client", "tls/ca", "/CN=alice/CN=bob")
    sign("nameless/client", "tls/ca", "/O=lab")
    certs("issue", "revoked")
    certs("revoke", "revoked")

    with serve() as server:
        strangers = ["expired", "early", "foreign", "twin", "self", "child", "short", "sha1"]
        for folder in [*strangers, "absent", None]:
            assert knock(server, folder, "intruder") == "hung up", folder
        assert knock(server, "tls", "intruder", stem="server") == "hung up"
        assert knock(server, "tls", "intruder", version=ssl.TLSVersion.TLSv1_2) == "hung up"
        assert "'revoked' was revoked; " in knock(server, "revoked", "intruder")
        assert "several common names" in knock(server, "double", "intruder")
        assert "no name" in knock(server, "nameless", "intruder")
        assert knock(server, "tls", "welcome") == "ok"
        assert stored_runs() == ["welcome"]

        for cause in ["has expired", "not valid yet", "not meant for a client", "not from an"]:
            eventually(lambda cause=cause: logged(server, "client-refused", cause))
        for _ in range(30):
            assert knock(server, "foreign") == "hung up"
    assert logged(server, "client-refused", "opjudge client") < 10


def test_a_host_is_added_without_a_restart():
    with harness.serve("tls", "results.db", "--workers=1", listen="127.0.0.2:0") as server:
        line = refusal(opjudge("run", *server.flags, "--", "true"))
        assert "certs issue --server --host 127.0.0.2" in line
        assert stored_runs() == []
        certs("issue", "--server", "--host", "127.0.0.2")
        eventually(lambda: presented_by(server) == Path("tls/server.crt").read_text())
        with Judge(server.address, "tls") as judge:
            assert passes(judge)
    assert "127.0.0.2" in certs("issue", "--server")


def test_a_revocation_ends_open_streams_and_a_name_can_be_issued_anew():
    certs("issue", "alice")
    certs("issue", "alice", "--out", "laptop")
    certs("issue", "bob")
    with serve() as server, Peer(server, "laptop") as peer, Judge(server.address, "bob") as bob:
        peer.open_stream("held")
        alice = Judge(server.address, "alice")
        assert passes(alice)
        assert "2 certificates" in certs("revoke", "alice")

        assert peer.answer() != "ok"
        assert "was revoked" in peer.open_run("late")
        with pytest.raises(Error, match="certificate 'alice' was revoked; "), alice:
            eventually(lambda: not passes(alice))
        assert "was revoked" in refusal(
            opjudge("run", "--server", server.address, "--tls=alice", "--run-id=late", "true")
        )
        assert "late" not in stored_runs()
        assert passes(bob)

        old_key = Path("alice/client.key").read_text()
        certs("issue", "alice")
        assert Path("alice/client.key").read_text() != old_key
        assert knock(server, "alice") == "ok"
        assert "was revoked" in knock(server, "laptop")


def test_nothing_done_to_the_crl_lets_a_revoked_client_back_in():
    for name in ["alice", "bob"]:
        certs("issue", name)
    certs("revoke", "bob")
    older = Path("tls/ca.crl").read_bytes()
    certs("revoke", "alice")
    certs("init", "foreign")
    certs("revoke", "opjudge client", tls="foreign")
    forged = Path("foreign/ca.crl").read_bytes()

    with serve() as server:
        for content, cause in [
            (older[:150], "not a CRL"),
            (forged, "not signed"),
            (None, "No such"),
        ]:
            with noticed(server, "crl-not-reloaded", cause):
                os.remove("tls/ca.crl") if content is None else put("tls/ca.crl", content)
            assert "was revoked" in knock(server, "alice")
        with noticed(server, "certificates-reloaded"):
            put("tls/ca.crl", older)
            certs("issue", "--server")
        assert "was revoked" in knock(server, "alice")
        assert logged(server, "crl-not-reloaded") == 3

    put("tls/ca.crl", forged)
    assert "ca.crl" in refusal(opjudge("serve", "--listen=localhost:0", "--tls=tls"))
    os.remove("tls/ca.crl")
    with serve() as server:
        assert "was revoked" in knock(server, "alice")
        assert knock(server, "tls") == "ok"


def connect_with_a_short_certificate(server, stack):
    """Takes a longer one whenever the machine was too slow to connect in time."""
    for seconds in [3, 12, 48]:
        expiry = time.time() + seconds - 1
        certs("issue", "alice", f"--lifetime={seconds}s")
        with contextlib.suppress(Error, AssertionError, OSError), contextlib.ExitStack() as attempt:
            judge = attempt.enter_context(Judge(server.address, "alice"))
            peer = attempt.enter_context(Peer(server, "alice"))
            peer.open_stream("held")
            assert passes(judge)
            certs("issue", "alice", "--lifetime=1d")
            assert time.time() < expiry
            stack.enter_context(attempt.pop_all())
            return judge, peer
    pytest.fail("a certificate that has not expired was refused")


def test_a_run_outlasts_its_certificate_if_that_is_renewed():
    with serve() as server, contextlib.ExitStack() as stack:
        judge, unrenewed = connect_with_a_short_certificate(server, stack)
        certs("issue", "--server")
        assert unrenewed.answer() != "ok"
        assert "has expired" in unrenewed.open_run("late")
        assert passes(judge)
        assert len(judge.verdicts()) == 2


def test_a_client_is_warned_once(server):
    certs("issue", "alice", "--lifetime=29d", tls=server.tls)
    certs("issue", "bob", "--lifetime=31d", tls=server.tls)
    os.chmod("alice/client.key", 0o640)
    for name, count in [("alice", 1), ("bob", 0)]:
        said = opjudge("run", "--server", server.address, "--tls", name, "true").stderr
        assert said.count("client.crt expires on") == said.count("other users can read") == count


def test_an_authority_is_replaced_in_a_secret_that_is_swapped_by_a_link():
    certs("init", "new")
    both = Path("tls/ca.crt").read_bytes() + Path("new/ca.crt").read_bytes()
    for folder, source in [("first", "tls"), ("second", "new"), ("torn", "new"), ("mine", "tls")]:
        shutil.copytree(source, folder)
        put(f"{folder}/ca.crt", both[:-100] if folder == "torn" else both)
    Path("secret").mkdir()
    os.symlink("../first", "secret/..data")
    for name in ["ca.crt", "server.crt", "server.key"]:
        os.symlink(f"..data/{name}", f"secret/{name}")

    def swap(folder):
        os.symlink(f"../{folder}", "secret/..next")
        os.replace("secret/..next", "secret/..data")

    with serve("secret") as server, Peer(server, "tls") as peer:
        peer.open_stream("held")
        with noticed(server, "certificates-not-reloaded", "ca.crt"):
            swap("torn")
        assert presented_by(server) == Path("tls/server.crt").read_text()
        assert knock(server, "new") == "ok"

        swap("second")
        eventually(lambda: presented_by(server) == Path("new/server.crt").read_text())
        with Judge(server.address, "mine") as judge:
            assert passes(judge)
            for name in ["client.crt", "client.key"]:
                shutil.copy(f"new/{name}", "mine")
            swap("new")
            assert peer.answer() != "ok"
            assert "not from an authority" in peer.open_run("late")
            assert knock(server, "tls") == "hung up"
            assert passes(judge)


def test_an_authority_of_the_lab_with_intermediates_and_its_own_crls():
    sign("lab/root", None, "/CN=root", key="rsa:2048", ca=True)
    sign("lab/ca", "lab/root", "/CN=issuer", key="rsa:2048", ca=True)
    sign("lab/other", "lab/root", "/CN=other", ca=True)
    sign("lab/server", "lab/ca", "/CN=judge", "-addext", "subjectAltName=DNS:localhost", "-days", 9)
    sign("carol/client", "lab/ca", "/O=lab", "-addext", "subjectAltName=email:carol@lab.test")
    sign("dave/client", "lab/other", "/CN=dave", key="rsa:2048")

    def joined(*stems):
        return b"".join(Path(f"{stem}.crt").read_bytes() for stem in stems)

    def revoke(authority, certificate):
        Path(f"{authority}.index").touch()
        Path("lab.cnf").write_text(f"[lab]\ndatabase={authority}.index\ndefault_md=sha256\n")
        ca = f"ca -config lab.cnf -name lab -cert {authority}.crt -keyfile {authority}.key"
        openssl(f"{ca} -revoke {certificate}")
        return openssl(f"{ca} -gencrl -crldays 1").encode()

    for folder in ["carol", "dave"]:
        put(f"{folder}/ca.crt", joined("lab/root"))
    put("dave/client.crt", joined("dave/client", "lab/other"))
    put("lab/server.crt", joined("lab/server", "lab/ca"))
    shutil.copy("lab/ca.crt", "lab/issuer.crt")
    shutil.copy("lab/ca.key", "lab/issuer.key")
    put("lab/ca.crt", joined("lab/root", "lab/issuer"))
    os.chmod("lab/server.key", 0o644)
    certs("issue", "erin", tls="lab")

    with serve("lab") as server:
        assert logged(server, "certificate-expiring", "certs issue --server") == 1
        assert logged(server, "other users can read lab/server.key") == 1
        for folder in ["carol", "dave", "erin"]:
            with Judge(server.address, folder) as judge:
                assert passes(judge)

        put("list.pem", revoke("lab/issuer", "carol/client.crt"))
        openssl("crl -in list.pem -outform DER -out list.der")
        os.replace("list.der", "lab/ca.crl")
        eventually(lambda: "'carol@lab.test' was revoked" in knock(server, "carol"))
        assert knock(server, "dave") == knock(server, "erin") == "ok"

        put("lab/ca.crl", Path("list.pem").read_bytes() + revoke("lab/root", "lab/other.crt"))
        certs("revoke", "erin", tls="lab")
        eventually(lambda: "was revoked" in knock(server, "erin"))
        assert "authority that was revoked" in knock(server, "dave")
        assert openssl("crl -in lab/ca.crl -noout -text").count("Serial Number:") == 2
    assert logged(server, "certificate-expiring") == 1
