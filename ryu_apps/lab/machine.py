"""What the lab needs of this machine, and how to get what is missing."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ryu_apps import settings
from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.home import search_path
from ryu_apps.processes import finish

PACKAGES = {
    "openvswitch-switch": ("ovs-vswitchd", "ovsdb-server", "ovs-vsctl", "ovs-ofctl"),
    "mininet": ("mnexec",),
    "iproute2": ("ip", "tc"),
    "nftables": ("nft",),
    "conntrack": ("conntrack",),
    "net-tools": ("ifconfig",),
    "iputils-ping": ("ping",),
    "util-linux": ("unshare", "nsenter", "setpriv"),
}
"""Programs, by the Debian package that has them."""

EXTRAS = {
    "hosts that use DHCP": {"busybox": "busybox"},
    "several controllers": {"etcd": "etcd-server"},
    "QEMU servers": {
        "qemu-system-x86_64": "qemu-system-x86",
        "qemu-img": "qemu-utils",
        "genisoimage": "genisoimage",
        "cpio": "cpio",
        "mke2fs": "e2fsprogs",
    },
    "the prompt's `iperf`": {"iperf": "iperf"},
    "the traceroute experiment": {"traceroute": "traceroute"},
    "`lab capture --wireshark`": {"wireshark": "wireshark"},
}
"""By what needs them: programs that a lab can do without, and their Debian packages."""

_USER_NAMESPACE_SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": "0",
    "kernel.unprivileged_userns_clone": "1",
}
_KERNEL_FEATURES = {
    "veth interfaces": ("veth", ("ip", "link", "add", "type", "veth")),
    "Linux bridges": ("bridge", ("ip", "link", "add", "type", "bridge")),
    "nftables with NAT": (
        "nft_chain_nat",
        ("nft", "table ip t { chain c { type nat hook postrouting priority 0; masquerade; }; }"),
    ),
}
_QDISCS = {
    "tbf": ("bandwidth limits", ("rate", "1mbit", "burst", "4k", "limit", "4k")),
    "netem": ("links with delay or loss", ()),
}


class Check(NamedTuple):
    need: str
    remedy: str = ""
    """Empty when the need is met."""


def on_kernel_datapath() -> bool:
    chosen = settings.DATAPATH.text
    if chosen not in ("userspace", "kernel"):
        raise InvalidError(f'RYUSHIFT_DATAPATH is {chosen!r}; give "userspace" or "kernel"')
    return chosen == "kernel"


def private(*command: str) -> list[str]:
    """`command`, as the first process of new network, mount and PID namespaces."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    namespaces = ["--net", "--mount", "--pid", "--mount-proc"]
    return ["unshare", *as_root, *namespaces, "--kill-child", "--", *command]


def _failure(*command: str) -> str:
    environment = {**os.environ, "PATH": search_path()}
    done = finish(private(*command), env=environment, capture_output=True, text=True)
    return (done.stderr.strip() or "failed").splitlines()[0] if done.returncode else ""


def _namespace_remedy() -> str:
    if not (failure := _failure("mount", "-t", "sysfs", "sysfs", "/sys")):
        return ""
    if os.geteuid() == 0:
        return f"{failure}; in a container, run it with --privileged"
    for switch, wanted in _USER_NAMESPACE_SWITCHES.items():
        setting = Path("/proc/sys", *switch.split("."))
        if setting.exists() and setting.read_text().strip() != wanted:
            return f"use sudo, or allow user namespaces: sudo sysctl {switch}={wanted}"
    return f"{failure}; use sudo"


def _datapath_remedy() -> str:
    remedy = "load its module with `sudo modprobe openvswitch`, or unset RYUSHIFT_DATAPATH"
    return _failure("ovs-dpctl", "add-dp", "trial") and remedy


def essentials() -> Iterator[Check]:
    """The quick checks. One that could not run for want of an earlier one is left out."""
    if sys.platform != "linux":
        yield Check("Linux", "run the lab in a Linux virtual machine, such as Lima's or WSL2")
        return
    absent = set()
    for package, programs in PACKAGES.items():
        if not all(shutil.which(program, path=search_path()) for program in programs):
            absent.add(package)
        yield Check(", ".join(programs), f"sudo apt install {package}" * (package in absent))
    if "util-linux" not in absent:
        yield Check("private namespaces", remedy := _namespace_remedy())
        if on_kernel_datapath() and not (absent or remedy):
            yield Check("Open vSwitch's kernel datapath", _datapath_remedy())


def checks() -> list[Check]:
    found = list(essentials())
    if not any(check.remedy for check in found):
        for need, (module, command) in _KERNEL_FEATURES.items():
            failure = _failure(*command)
            found.append(Check(need, failure and f"{failure}; try: sudo modprobe {module}"))
    return found


def extras() -> Iterator[Check]:
    for purpose, packages in EXTRAS.items():
        absent = [packages[one] for one in packages if not shutil.which(one, path=search_path())]
        remedy = f"sudo apt install {' '.join(absent)}" if absent else ""
        yield Check(f"{', '.join(packages)} (for {purpose})", remedy)
    if not any(check.remedy for check in essentials()):
        for kind, (purpose, options) in _QDISCS.items():
            failure = _failure("tc", "qdisc", "add", "dev", "lo", "root", kind, *options)
            remedy = failure and f"sudo modprobe sch_{kind}, or use a kernel that has it"
            yield Check(f"the {kind} qdisc (for {purpose})", remedy)


def require() -> None:
    if lacking := [f"{need}: {remedy}" for need, remedy in essentials() if remedy]:
        raise UnavailableError("\n  ".join(["this machine lacks what the lab needs:", *lacking]))
