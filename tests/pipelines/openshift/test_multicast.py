from contextlib import ExitStack

import pytest

from ryu_apps.resources.openshift.net_namespaces import MULTICAST_ANNOTATION
from tests.support.manifests import net_namespace, network, pod, policy, text
from tests.support.tap import Host, Tap
from tests.support.waiting import eventually

GROUP = Host("239.1.2.3", "01:00:5e:01:02:03")
PODS = {
    "red/sender": "node-1",
    "red/near": "node-1",
    "red/far": "node-2",
    "red/further": "node-3",
    "blue/near": "node-1",
    "blue/far": "node-2",
    "default/global": "node-2",
}


def multicast(name, enabled):
    return net_namespace(name, {MULTICAST_ANNOTATION: str(enabled).lower()})


@pytest.mark.parametrize("mode", ["multitenant", "networkpolicy"])
def test_multicast_reaches_its_own_namespace_once_and_no_other(start_lab, mode):
    closed = policy("red/deny", policyTypes=["Ingress", "Egress"])
    others = multicast("blue", True), multicast("default", True)
    lab = start_lab(text(network(mode), closed, *others, *(pod(*entry) for entry in PODS.items())))
    red, blue, rounds = Host.of(lab, "red/sender"), Host.of(lab, "blue/near"), iter(range(100, 999))
    with ExitStack() as stack:
        taps = {name: stack.enter_context(Tap(lab, name)) for name in PODS}

        def hearers():
            marker = f"round {next(rounds)}".encode()
            taps["red/sender"].send(red.datagram(GROUP, b"red " + marker))
            taps["blue/near"].send(blue.datagram(GROUP, b"blue " + marker))
            taps["blue/far"].awaits(b"blue " + marker)
            return sorted(name for name, tap in taps.items() for _ in tap.holding(b"red " + marker))

        assert hearers() == []
        lab.apply(text(multicast("red", True)))
        eventually(lambda: hearers() == ["red/far", "red/further", "red/near"])
        answers = lab.run("blue/near", "ping", "-Lc1", "-W10", "224.0.0.1").stdout
        assert f"from {lab.address('blue/far')}" in answers
        lab.apply(text(multicast("red", False)))
        eventually(lambda: hearers() == [])
        for name, tap in taps.items():
            assert name.startswith("red/") or not tap.holding(b"red round")
            assert name.startswith("blue/") or not tap.holding(b"blue round")
