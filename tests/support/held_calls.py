"""One socket inside a lab, which stays open while the network changes around it."""

import subprocess
import sys

_CLIENT = """
import socket, sys
protocol, address, port = sys.argv[1:]
kind = socket.SOCK_STREAM if protocol == "TCP" else socket.SOCK_DGRAM
line = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
line.settimeout(10 if protocol == "TCP" else 1)
line.connect((address, int(port)))
for size in sys.stdin:
    try:
        line.send(b"x" * int(size))
        print(line.recv(65535).decode() or "closed", flush=True)
    except OSError as error:
        print(type(error).__name__, flush=True)
"""
_SERVER = """
import select, socket, sys
name, port = sys.argv[1], int(sys.argv[2])
listener = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
datagrams = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
datagrams.bind(("::", port))
print("ready", flush=True)
lines = {}
def greeting(peer):
    return f"{name} {peer[0].removeprefix('::ffff:')}".encode()
while True:
    for one in select.select([sys.stdin, listener, datagrams, *lines], [], [])[0]:
        if one is sys.stdin:
            sys.exit()
        try:
            if one is listener:
                lines.update([listener.accept()])
            elif one is datagrams:
                one.sendto(greeting(peer := one.recvfrom(65535)[1]), peer)
            elif one.recv(65535):
                one.send(greeting(lines[one]))
            else:
                del lines[one]
        except OSError:
            lines.pop(one, None)
"""
PORT = 7000


class _Program:
    def __init__(self, lab, endpoint, *arguments):
        self._process = lab.popen(
            endpoint, sys.executable, "-ISc", *arguments, stdin=subprocess.PIPE, stderr=None
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()


class Greeter(_Program):
    """Answers every message to PORT, by TCP or UDP, with its name and the caller's address."""

    def __init__(self, lab, endpoint):
        super().__init__(lab, endpoint, _SERVER, endpoint, PORT)
        assert self._process.stdout.readline() == "ready\n"


class HeldCall(_Program):
    def __init__(self, lab, endpoint, protocol, address, port=PORT):
        super().__init__(lab, endpoint, _CLIENT, protocol, address, port)

    def ask(self, size=8):
        """The answer to one message, or the name of the error."""
        print(size, file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()
