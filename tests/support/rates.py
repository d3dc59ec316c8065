"""Measures a link's rate by the kernel's timestamps, which a busy machine does not stretch."""

import statistics
import sys
from itertools import pairwise
from subprocess import PIPE

RECEIVE = """
import socket, struct
wire = socket.socket(type=socket.SOCK_DGRAM)
wire.setsockopt(socket.SOL_SOCKET, 29, 1)  # SO_TIMESTAMP
wire.settimeout(30)
wire.bind(("", 7777))
print("ready", flush=True)
for _ in range(60):
    seconds, micros = struct.unpack("ll", wire.recvmsg(2000, 64)[1][0][2])
    print(seconds + micros / 1e6)
"""
FLOOD = """
import select, socket, sys
wire = socket.socket(type=socket.SOCK_DGRAM)
while not select.select([sys.stdin], [], [], 0.002)[0]:
    for _ in range(8):
        wire.sendto(bytes(1400), (sys.argv[1], 7777))
"""


def mbits(sender, receiver, address):
    """The payload rate of a flood. Each end is a function that starts a command, as `Popen`."""
    with receiver(sys.executable, "-c", RECEIVE, stdout=PIPE, text=True) as receiving:
        assert receiving.stdout.readline() == "ready\n"
        # The flood ends with its input.
        with sender(sys.executable, "-c", FLOOD, address, stdin=PIPE):
            times = [float(line) for line in receiving.stdout]
    assert len(times) == 60
    return 1400 * 8 / statistics.median(b - a for a, b in pairwise(times[10:])) / 1e6
