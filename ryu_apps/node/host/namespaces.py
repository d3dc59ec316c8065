"""Opens a network namespace that a user has named."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from ryu_apps.errors import InvalidError
from ryu_apps.node import kernel
from ryu_apps.node.host.record import OWN_NETWORK
from ryu_apps.node.network import NetworkNamespace


class OpenedNamespace(NetworkNamespace):
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        # The user's own text never meets `ip -batch`.
        self.path = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        self.inode = self.path.stat().st_ino

    def entered(self) -> AbstractContextManager[None]:
        return kernel.network_at(self.path)


def is_network_namespace(candidate: OpenedNamespace) -> bool:
    with suppress(OSError), candidate.entered():
        return True
    return False


@contextmanager
def opened(netns: str) -> Iterator[OpenedNamespace]:
    with ExitStack() as held:
        try:
            descriptor = os.open(Path("/run/netns", netns), os.O_RDONLY | os.O_NONBLOCK)
            held.callback(os.close, descriptor)
            with (inside := OpenedNamespace(descriptor)).entered():
                pass
        except OSError as error:
            raise InvalidError(
                f"{netns} is no network namespace ({error.strerror}); give a name from"
                " `ip netns list`, or a path such as /proc/PID/ns/net"
            ) from None
        if OWN_NETWORK.samefile(inside.path):
            raise InvalidError(f"{netns} is this machine's own network")
        yield inside
