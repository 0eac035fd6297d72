"""A gRPC client that presents any certificate, with none of opjudge's own checks in its way."""

import socket
import ssl
import subprocess
from pathlib import Path

DATA, HEADERS, RESET, SETTINGS, PING = 0, 1, 3, 4, 6
END_STREAM = ACK = 1
END_HEADERS = 4


def field(number, value):
    return bytes([number << 3 | 2, len(value)]) + value


class Peer:
    """One connection. `folder` may lack client.crt; None means plaintext."""

    def __init__(self, server, folder, stem="client", version=ssl.TLSVersion.TLSv1_3):
        host, port = server.address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=120)
        self.stream = -1
        if folder is not None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
            context.maximum_version = version
            context.set_alpn_protocols(["h2"])
            if (certificate := Path(folder, f"{stem}.crt")).exists():
                context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, do_handshake_on_connect=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, kind, flags, stream, body=b""):
        head = len(body).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big")
        self.socket.sendall(head + body)

    def receive(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionError
            data += more
        return data

    def start(self, method, message, flags):
        if self.stream < 0:
            self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            self.send(SETTINGS, 0, 0)
        self.stream += 2
        headers = [":method", "POST", ":scheme", "https", ":authority", "localhost"]
        headers += [":path", f"/opjudge.v1.JudgeService/{method}"]
        headers += ["content-type", "application/grpc", "te", "trailers"]
        texts = [bytes([len(text)]) + text.encode() for text in headers]
        block = b"".join(b"\0" + texts[i] + texts[i + 1] for i in range(0, len(texts), 2))
        self.send(HEADERS, END_HEADERS, self.stream, block)
        self.send(DATA, flags, self.stream, len(message).to_bytes(5, "big") + message)

    def answer(self):
        """Gives "ok" for a message on the latest stream, or else the frame that ends it."""
        while True:
            head = self.receive(9)
            body = self.receive(int.from_bytes(head[:3], "big"))
            kind, flags, stream = head[3], head[4], int.from_bytes(head[5:], "big")
            if kind in (SETTINGS, PING) and not flags & ACK:
                self.send(kind, ACK, 0, body if kind == PING else b"")
            elif stream == self.stream and kind == DATA:
                return "ok"
            elif stream == self.stream and (kind == RESET or flags & END_STREAM):
                return body.decode("latin-1")

    def open_run(self, name):
        try:
            self.start("OpenRun", field(1, name.encode()) + field(2, b"calibrated"), END_STREAM)
            return self.answer()
        except (ssl.SSLError, ConnectionError):
            return "hung up"

    def open_stream(self, run):
        assert self.open_run(run) == "ok"
        self.start(
            "Judge", field(1, field(1, run.encode()) + field(2, run.encode().hex().encode())), 0
        )
        assert self.answer() == "ok"


def knock(server, folder, run="", **options):
    with Peer(server, folder, **options) as peer:
        return peer.open_run(run)


def openssl(words, *more):
    command = ["openssl", *words.split(), *map(str, more)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def sign(stem, authority, subject, *flags, key="ec -pkeyopt ec_paramgen_curve:P-256", ca=False):
    """Makes STEM.key and STEM.crt with the `openssl` command. No authority makes a root."""
    Path(stem).parent.mkdir(exist_ok=True)
    signer = f"-CA {authority}.crt -CAkey {authority}.key" if authority else ""
    openssl(
        f"req -config /dev/null -x509 -noenc -newkey {key} -keyout {stem}.key -out {stem}.crt "
        f"-days 99 {signer} -addext basicConstraints=critical,CA:{str(ca).upper()} -subj",
        subject,
        *flags,
    )
