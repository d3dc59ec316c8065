"""System calls that Python 3.10 lacks. They spare a process for each pod, probe and setting."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import socket
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
_MS_BIND, _CLONE_NEWNET = 0x1000, 0x40000000
_SIOCDARP = 0x8953
_SIOCGIFFLAGS, _IFF_RUNNING = 0x8913, 0x40
_PIDFD_GETFD = 438
_SO_RCVBUFFORCE, _QUEUE_BYTES = 33, 1 << 20
_SO_SNDBUFFORCE, _SEND_BYTES = 32, 16 << 20
_SIOCETHTOOL, _ETHTOOL_STXCSUM = 0x8946, 0x17


def _checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def network_of(pid: int) -> AbstractContextManager[None]:
    return network_at(Path(f"/proc/{pid}/ns/net"))


@contextmanager
def network_at(path: Path) -> Iterator[None]:
    """Move this thread into a network namespace. Sockets made there stay there."""
    with Path("/proc/thread-self/ns/net").open() as own, path.open() as its:
        _checked(_libc.setns(its.fileno(), _CLONE_NEWNET))
        try:
            yield
        finally:
            _checked(_libc.setns(own.fileno(), 0))


def kill_neighbours(pids: Collection[int]) -> None:
    """End every process that shares a network namespace with one of these, but not them."""
    namespaces = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            namespaces[int(process.name)] = (process / "ns/net").readlink()
    doomed = {namespaces[pid] for pid in pids if pid in namespaces}
    for pid, namespace in namespaces.items():
        if namespace in doomed and pid not in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def mount(kind: str, target: str) -> None:
    _checked(_libc.mount(kind.encode(), target.encode(), kind.encode(), 0, b"mode=755"))


def bind(source: str, target: str) -> None:
    _checked(_libc.mount(os.fsencode(source), os.fsencode(target), None, _MS_BIND, None))


def set_sysctls(settings: Mapping[str, int | str]) -> None:
    """Set values under /proc/sys/net. A kernel without IPv6 has none of its settings."""
    for name, value in settings.items():
        setting = Path("/proc/sys/net", name)
        if not name.startswith("ipv6/") or setting.exists():
            setting.write_text(str(value))


def stop_checksum_offload(device: str) -> None:
    """A veth leaves checksums unfinished, and a userspace switch passes them on like that."""
    request = ctypes.create_string_buffer(struct.pack("II", _ETHTOOL_STXCSUM, 0))
    with socket.socket(type=socket.SOCK_DGRAM) as control:
        ifreq = struct.pack("16sP16x", device.encode(), ctypes.addressof(request))
        fcntl.ioctl(control, _SIOCETHTOOL, ifreq)


def forget_neighbour(device: str, address: str) -> None:
    """Remove an entry, if there is one, from the ARP table."""
    request = struct.pack(
        "H2x4s8x36x16s", socket.AF_INET, socket.inet_aton(address), device.encode()
    )
    with socket.socket(type=socket.SOCK_DGRAM) as control, suppress(OSError):
        fcntl.ioctl(control, _SIOCDARP, request)


def with_carrier(devices: Iterable[str]) -> set[str]:
    """Those of some devices that exist, are up, and have a carrier."""
    found = set()
    with socket.socket(type=socket.SOCK_DGRAM) as control:
        for device in devices:
            with suppress(OSError):
                reply = fcntl.ioctl(control, _SIOCGIFFLAGS, struct.pack("16s24x", device.encode()))
                if struct.unpack_from("16xH", reply)[0] & _IFF_RUNNING:
                    found.add(device)
    return found


def sockets_of(pid: int) -> Iterator[socket.socket]:
    """Another process's sockets. Each is ours to adjust until the next is asked for."""
    process = os.pidfd_open(pid)
    try:
        for entry in Path(f"/proc/{pid}/fd").iterdir():
            if entry.is_socket():
                copy = _libc.syscall(_PIDFD_GETFD, process, int(entry.name), 0)
                if copy >= 0:  # unless it was closed meanwhile, or Linux is older than 5.6
                    with socket.socket(fileno=copy) as shared:
                        yield shared
    finally:
        os.close(process)


def deepen_queue(receiver: socket.socket) -> None:
    """Make room for some 2,500 small frames. Without root, `net.core.rmem_max` may allow fewer."""
    try:
        receiver.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _QUEUE_BYTES)
    except PermissionError:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _QUEUE_BYTES)


def enlarge_send_buffer(sender: socket.socket) -> None:
    """Make room for some 14,000 full frames. Without root, `net.core.wmem_max` may allow fewer."""
    try:
        sender.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, _SEND_BYTES)
    except PermissionError:
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BYTES)


def has_taps() -> bool:
    try:
        os.close(os.open("/dev/net/tun", os.O_RDWR))
    except OSError:
        return False
    return True


def last_group() -> int:
    """The highest group id that this user namespace knows, within what sysctls accept."""
    first, _, count = map(int, Path("/proc/self/gid_map").read_text().split()[:3])
    return min(first + count - 1, 2**31 - 1)
