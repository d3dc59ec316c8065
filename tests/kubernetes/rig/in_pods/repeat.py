"""Sends traffic every 5 ms, in the background, so that it needs no API server meanwhile.

repeat datagrams HOST:PORT…   each says "SENDER HOST:PORT NUMBER"
repeat requests HOST:PORT…    HTTP, each on a new connection
repeat stop                   prints a line for each: the datagram, the answer or the error
"""

import fcntl
import itertools
import os
import socket
import sys
import time
from pathlib import Path

LOG, STOP = Path("/tmp/repeated"), Path("/tmp/stop")
kept = socket.socket(type=socket.SOCK_DGRAM)


def datagram(host, port, number):
    """Every other one has a new source port, so that policy judges it and not conntrack."""
    text = f"{socket.gethostname()} {host}:{port} {number}"
    with socket.socket(type=socket.SOCK_DGRAM) as new:
        (new if number % 2 else kept).sendto(text.encode(), (host, int(port)))
    return text


def request(host, port, _number):
    with socket.create_connection((host, port), 10) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return connection.makefile().read().partition("\n\n")[2] or "failed: no answer"


def repeat(send, targets, log):
    for number in itertools.count():
        for target in targets:
            try:
                print(send(*target.split(":"), number), file=log)
            except OSError as error:
                print(f"failed: {target}: {error}", file=log)
        if number == 0:
            detach()
        if STOP.exists():
            return
        time.sleep(0.005)


def detach():
    if os.fork():
        os._exit(0)
    os.setsid()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)


if sys.argv[1] == "stop":
    STOP.touch()
    with LOG.open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        print(log.read(), end="")
    STOP.unlink()
else:
    with LOG.open("w") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        repeat({"datagrams": datagram, "requests": request}[sys.argv[1]], sys.argv[2:], log)
