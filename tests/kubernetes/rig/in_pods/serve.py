"""`serve`: on ports 80, 81 and 82, answer HTTP and write each datagram to /tmp/received.

The answer is this pod's name and the client's address.
"""

import contextlib
import selectors
import signal
import socket
import sys
from pathlib import Path

SO_RCVBUFFORCE = 33
selector = selectors.DefaultSelector()
received = Path("/tmp/received").open("ab", buffering=0)  # noqa: SIM115


def accept(listener):
    selector.register(listener.accept()[0], selectors.EVENT_READ, answer)


def answer(connection):
    selector.unregister(connection)
    with connection, contextlib.suppress(OSError):
        if connection.recv(4096):
            text = f"{socket.gethostname()} {connection.getpeername()[0]}"
            connection.sendall(f"HTTP/1.0 200 OK\r\n\r\n{text}".encode())


def record(receiver):
    received.write(receiver.recv(4096) + b"\n")


if "--ignore-sigterm" not in sys.argv:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
for port in (80, 81, 82):
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 2**24)  # a busy machine loses none
    receiver.bind(("", port))
    selector.register(receiver, selectors.EVENT_READ, record)
    selector.register(socket.create_server(("", port), backlog=512), selectors.EVENT_READ, accept)
while True:
    for key, _ in selector.select():
        key.data(key.fileobj)
