"""A pytest plugin that fails a run unless the kernel's datapath carried its labs' packets."""

import platform
import re

import pytest

from ryu_apps.lab.launch import NewLab
from ryu_apps.node.programs import run

_packets: list[int] = []
"""For each lab, how many its nodes' kernel datapaths looked up."""


def pytest_report_header():
    switch = run("ovs-vswitchd", "--version").splitlines()[0]
    return f"Linux {platform.release()}, {switch}"


@pytest.fixture(scope="session", autouse=True)
def witnessed_labs():
    def leave(lab, *_):
        try:
            nodes = [one.name for one in lab.inventory().endpoints if one.kind == "node"]
            _packets.append(sum(_looked_up(lab, node) for node in nodes))
        finally:
            lab.down()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NewLab, "__exit__", leave)
        yield
    assert any(_packets), "no packet crossed a kernel datapath"


def _looked_up(lab, node):
    """`ovs-dpctl` asks the module, and knows nothing of a userspace datapath."""
    shown = lab.run(node, "ovs-dpctl", "show", "system@ovs-system", check=True).stdout
    assert "tun0 (internal)" in shown, f"br0 of {node} is not in the kernel:\n{shown}"
    return sum(map(int, re.search(r"hit:(\d+) missed:(\d+)", shown).groups()))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.line(f"Packets through the kernel datapath, lab by lab: {_packets}")
