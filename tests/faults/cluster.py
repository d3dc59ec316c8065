"""The cluster that the faults happen to: both pipelines, over three nodes."""

from tests.support.logical import logical
from tests.support.manifests import network, node, pod, text

NODES = ("node-1", "node-2", "node-3")


MANIFESTS = text(
    network("multitenant"),
    *map(node, NODES),
    pod("red/client", routes="gateway"),
    pod("red/vm", "node-2", mac="learn"),
    pod("blue/client"),
    pod("blue/db", "node-3"),
    logical("LogicalSwitch", "near", subnet="192.168.1.0/24"),
    logical("LogicalSwitch", "far", subnet="192.168.2.0/24"),
    logical("LogicalRouter", "router", ports=[{"switch": "near"}, {"switch": "far"}]),
    logical("LogicalPort", "friend", switch="near", node="node-1"),
    logical("LogicalPort", "foe", switch="near", node="node-3", ip="192.168.1.66"),
    logical("LogicalPort", "guest", switch="far", node="node-2", mac="learn"),
    logical(
        "ACL", "no-foe", switch="far", direction="to-lport", action="drop",
        match={"source": {"cidrs": ["192.168.1.66/32"]}},
    ),
)  # fmt: skip
ALLOWED = [("red/client", "red/vm"), ("blue/client", "blue/db"), ("friend", "guest")]
DENIED = [("blue/client", "red/vm"), ("red/client", "blue/db"), ("foe", "guest")]
