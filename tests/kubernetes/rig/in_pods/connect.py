"""`connect HOST:PORT…`: try all at once, and print those that answer HTTP within a second."""

import contextlib
import socket
import sys
import threading


def attempt(target):
    host, port = target.split(":")
    with contextlib.suppress(OSError), socket.create_connection((host, port), 1) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        if connection.recv(4096):
            sys.stdout.write(f"{target}\n")


for target in sys.argv[1:]:
    threading.Thread(target=attempt, args=[target]).start()
