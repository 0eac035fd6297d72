"""A TCP relay on the loopback, through which a test breaks connections."""

import contextlib
import socket
import threading


def carry(source, sink, edit):
    with contextlib.suppress(OSError):
        while data := edit(source.recv(1 << 16)):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def relay(target, new_edits):
    """Gives a port that leads to `target`.

    `new_edits()` gives each connection two functions, through which its requests and its answers
    pass. One that returns nothing breaks the connection.
    """

    def accept():
        with contextlib.ExitStack() as sockets, contextlib.suppress(OSError):
            while True:
                near = sockets.enter_context(listener.accept()[0])
                far = sockets.enter_context(socket.create_connection(target))
                requests, answers = new_edits()
                for way in ((near, far, requests), (far, near, answers)):
                    threading.Thread(target=carry, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
