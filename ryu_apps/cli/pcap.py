"""Opens the file or pipe that `ryushift lab capture` writes to."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ryu_apps.cli.output import remark
from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.home import hand_over
from ryu_apps.lab.capture import PCAP_HEADER, Frame
from ryu_apps.node import programs


@contextmanager
def open_destination(
    endpoint: str, file: str | None, wireshark: bool
) -> Iterator[tuple[IO[bytes], str]]:
    """An unbuffered stream, and what to call it."""
    if wireshark:
        command = [programs.require("wireshark"), "-k", "-i", "-"]
        # In a session of its own, so that Ctrl-C ends the capture and leaves the window.
        viewer = subprocess.Popen(command, 0, stdin=subprocess.PIPE, start_new_session=True)
        assert viewer.stdin
        with viewer.stdin:
            yield viewer.stdin, "Wireshark"
    elif file == "-" or not (file or sys.stdout.isatty()):
        if sys.stdout.isatty():
            raise InvalidError("a pcap is not for a terminal; pipe it, or give --write FILE")
        with open(sys.stdout.fileno(), "wb", 0, closefd=False) as output:
            yield output, "standard output"
    else:
        path = Path(file or f"{endpoint.replace('/', '_')}.pcap")
        is_new = not path.exists()
        if not (file or is_new):
            raise InvalidError(f"{path} exists; to replace it, give --write {path}")
        try:
            with path.open("wb", 0) as output:
                if is_new:
                    hand_over(path)
                yield output, str(path)
        except OSError as error:
            raise UnavailableError(f"cannot write {path}: {error.strerror}") from error


def record(frames: Iterable[Frame], destination: IO[bytes], announcement: str) -> int:
    """Write frames until they end, Ctrl-C is pressed or the reader leaves. Returns their number."""
    written = 0
    with suppress(KeyboardInterrupt, BrokenPipeError):
        destination.write(PCAP_HEADER)
        remark(announcement)
        for frame in frames:
            destination.write(frame.pcap_record)
            written += 1
    return written
