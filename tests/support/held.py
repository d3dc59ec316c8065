"""A socket inside the lab that stays open while the cluster changes round it."""

import sys
from contextlib import contextmanager

_PROGRAM = r"""
import re, socket, sys
protocol, address, port, source_port = sys.argv[1:]
held = socket.socket(type=socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM)
held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
held.bind(("", int(source_port)))
held.settimeout(10)
held.connect((address, int(port)))
print("open", flush=True)
for _ in sys.stdin:
    try:
        held.send(b"GET / HTTP/1.0\r\n\r\n")
        print(*re.search(r"(\S+) answers (\S+)", held.recv(4096).decode()).groups(), flush=True)
    except OSError as error:
        print(type(error).__name__, "-", flush=True)
"""


@contextmanager
def held(lab, source, address, port, protocol="tcp", source_port=0):
    """Yields a function that asks the server, and returns its name and whom it saw.

    A TCP server answers once. On failure the name is that of the exception.
    """
    command = sys.executable, "-ISc", _PROGRAM, protocol, address, port, source_port
    with lab.popen(source, *command, stdin=-1) as process:
        assert process.stdout.readline() == "open\n", process.stderr.read()

        def ask():
            print(file=process.stdin, flush=True)
            return tuple(process.stdout.readline().split())

        yield ask
