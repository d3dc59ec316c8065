"""Taking a node's bridge away from its controller, while its flows and traffic stay."""

from contextlib import contextmanager

from tests.support.waiting import eventually


def status(api, node, bridge="br0"):
    switches = api.get("/v1/switches")["items"]
    return next(one for one in switches if (one["node"], one["bridge"]) == (node, bridge))


@contextmanager
def away(lab, node, bridge="br0"):
    target = lab.run(node, "ovs-vsctl", "get-controller", bridge, check=True).stdout.strip()
    lab.run(node, "ovs-vsctl", "set-controller", bridge, "tcp:127.0.0.1:9", check=True)
    eventually(lambda: not status(lab.api, node, bridge)["connected"])
    try:
        yield
    finally:
        lab.run(node, "ovs-vsctl", "set-controller", bridge, target, check=True)
        eventually(lambda: status(lab.api, node, bridge)["revision"])
