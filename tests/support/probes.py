"""A datagram every 5 ms on paths that are allowed and on paths that are denied, all counted."""

import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

from tests.support.waiting import eventually

PORT = 7777

# Each from a new port, so that policy judges every one, and conntrack vouches for none.
_SENDER = f"""
import select, socket, sys
number = 0
while not select.select([sys.stdin], [], [], 0.005)[0]:
    for address in sys.argv[2:]:
        with socket.socket(type=socket.SOCK_DGRAM) as out:
            out.bind(("", 10000 + number % 50000))
            out.sendto(f"{{sys.argv[1]}} {{number}}".encode(), (address, {PORT}))
    number += 1
print(number)
"""
_RECEIVER = f"""
import select, socket, sys
wire = socket.socket(type=socket.SOCK_DGRAM)
wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
wire.bind(("", {PORT}))
print("ready", flush=True)
while wire in select.select([wire, sys.stdin], [], [])[0]:
    print(wire.recv(200).decode(), flush=True)
"""


@contextmanager
def probing(lab, allowed, denied, *, lossless=True):
    """Each path is a source and a destination. Fails if one datagram is lost, or one leaks.

    A denied path's destination is also an allowed one's, which shows that it would be heard.
    Unless `lossless`, the allowed ones need only arrive again in the end.
    """
    paths = [*allowed, *denied]
    assert {to for _, to in denied} <= {to for _, to in allowed}
    arrived = {path: set() for path in paths}

    def run(endpoint, *program):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return running.enter_context(lab.popen(endpoint, sys.executable, "-ISc", *program, **pipes))

    def count(destination, receiver):
        for source, number in map(str.split, receiver.stdout):
            arrived[source, destination].add(int(number))

    def end(receiver, counter):
        receiver.stdin.close()
        counter.join()

    with ExitStack() as running:
        for destination in {to for _, to in paths}:
            receiver = run(destination, _RECEIVER)
            assert receiver.stdout.readline() == "ready\n"
            counter = threading.Thread(target=count, args=(destination, receiver))
            counter.start()
            running.callback(end, receiver, counter)
        senders = {
            source: run(
                source, _SENDER, source, *(lab.address(to) for s, to in paths if s == source)
            )
            for source in {source for source, _ in paths}
        }
        eventually(lambda: all(arrived[path] for path in allowed))
        yield
        so_far = {path: len(arrived[path]) for path in allowed}
        eventually(lambda: all(len(arrived[path]) > so_far[path] + 20 for path in allowed))
        sent = {source: int(sender.communicate()[0]) for source, sender in senders.items()}
        eventually(lambda: all(sent[path[0]] - 1 in arrived[path] for path in allowed))
    lost = {path: sorted(set(range(sent[path[0]])) - arrived[path]) for path in allowed}
    leaked = {path: arrived[path] for path in denied}
    totals = [sum(sent[source] for source, _ in some) for some in (allowed, denied)]
    print("{:,} allowed and {:,} denied datagrams were sent".format(*totals))
    assert not lossless or not any(lost.values()), lost
    assert not any(leaked.values()), leaked
