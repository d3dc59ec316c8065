"""A gateway bridge written after OVN-Kubernetes' source, alone and joined to real OVN's br-int."""

import pytest

from tests.analysis.explain.conftest import DUMPS
from tests.analysis.explain.test_ovn import RECORDED

BR_EX = (DUMPS / "ovn-kubernetes.txt").read_text()
BOTH = RECORDED.partition("$ ovs-ofctl -O OpenFlow15 show br-ex")[0] + BR_EX


def test_tables_findings_and_drops(explain):
    (bridge,) = explain(BR_EX)["items"]
    found = bridge["findings"]
    assert (bridge["layout"], found["mode"]) == ("ovn-kubernetes", "shared gateway")
    assert all(table["name"] for table in bridge["tables"])
    assert (found["nodes"][0]["ip"], found["serviceNetworks"]) == ("192.0.2.2", ["172.30.0.0/16"])
    assert found["masqueradeIps"] == ["169.254.0.2", "169.254.0.1"]
    assert [(one["port"], one["role"]) for one in found["ports"]] == [
        *(("LOCAL", "host"), (1, "uplink"), (2, "patch to br-int"))
    ]
    assert [(one["ip"], one["ports"]) for one in found["services"]] == [
        *(("192.0.2.2", ["30080/TCP", "30443/TCP"]), ("192.0.2.10", ["80/TCP"]))
    ]
    assert [(one["packets"], bool(one["routine"])) for one in bridge["drops"]] == [
        (31, True),
        (4, False),
    ]


@pytest.mark.parametrize(
    ("paste", "question", "bridges", "reason"),
    [
        (BR_EX, "192.0.2.2 172.30.0.1 443", "br-ex", "delivered to OVN, by port 2"),
        (BR_EX, "192.0.2.2 203.0.113.9 443", "br-ex", "delivered to the network, by port 1"),
        (BR_EX, "203.0.113.9 192.0.2.2 22", "br-ex", "delivered to the host"),
        (BR_EX, "203.0.113.9 192.0.2.2 30080", "br-ex", "delivered to OVN"),
        (BR_EX, "203.0.113.9 192.0.2.2 30443", "br-ex", "delivered to the host"),
        (BR_EX, "10.128.0.5 203.0.113.9 443", "br-ex", "delivered to the network"),
        (BOTH, "10.0.0.11 203.0.113.9 443", "br-int br-ex", "delivered to the network"),
        (BOTH, "10.0.0.11 172.30.0.9 443", "br-int br-ex", "the lack of a Service"),
        (BOTH, "203.0.113.9 192.0.2.10 80", "br-ex br-int", "delivered to 10.0.0.10"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_traces(explain, paste, question, bridges, reason):
    source, to, port = question.split()
    trace = explain(paste, "--from", source, "--to", to, "-p", port)
    assert reason in trace["reason"]
    assert [hop["bridge"] for hop in trace["hops"]] == bridges.split()
