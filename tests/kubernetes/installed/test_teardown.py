"""Pods that have gone leave nothing on their nodes."""

import pytest

from tests.kubernetes.rig import images
from tests.kubernetes.rig.installation import PLUGIN
from tests.kubernetes.rig.waiting import settles
from tests.kubernetes.rig.workloads import deployment, from_app, pod, pod_spec, policy, service

IGNORES_DEL = f'#!/bin/sh\n[ "$CNI_COMMAND" = DEL ] || exec {PLUGIN}.real\n'


def additions(installation, before):
    """What the nodes hold now and did not before, by node and kind."""
    return {
        (node.name, kind): sorted(added)[:5]
        for node, old in before.items()
        for kind, held in installation.holdings(node).items()
        if (added := held - old[kind])
    }


@pytest.mark.timeout(1500)
def test_200_pods_leave_no_port_flow_address_or_connection(cluster, installation, here):
    nodes = cluster.nodes.values()
    here.start(pod("server", 1), service("server"), pod("first", 2, app="crowd"))
    here.apply(policy("server", "server", ingress=[from_app("crowd", 80)]))
    here.apply(policy("crowd", "crowd", ingress=[from_app("server", 80)]))
    address = here.service_address("server")
    settles(lambda: here.reached("first", f"{address}:80", f"{address}:81"), {f"{address}:80"})
    before = {node: installation.holdings(node) for node in nodes}

    def tracked():
        return set().union(*map(installation.tracked_addresses, nodes))

    holds_a_connection = pod_spec("nc", address, "80", "-e", "sleep", "999", image=images.BUSYBOX)
    here.apply(deployment("crowd", 200, holds_a_connection))
    here.kubectl("rollout", "status", "deployment/crowd", "--timeout=600s")
    crowd = set(here.addresses("-l", "pod-template-hash").values())
    assert len(crowd) == 200
    settles(lambda: crowd - tracked(), set())
    kinds = {kind for _, kind in additions(installation, before)}
    assert kinds >= {"ports", "flows", "devices", "addresses"}

    here.kubectl("delete", "deployment", "crowd")
    settles(lambda: len(here.kubectl("get", "pods", "-o", "name").split()), 2, timeout=600)
    settles(lambda: additions(installation, before), {})
    # Sooner than conntrack would forget them by itself.
    settles(lambda: crowd & tracked(), set(), timeout=15)


def test_a_pod_whose_del_is_lost_is_collected(cluster, installation, here):
    node = cluster.nodes["node-1"]
    here.start(pod("stays", 1))
    before = {node: installation.holdings(node)}
    here.start(pod("lost", 1))
    assert (node.name, "addresses") in additions(installation, before)
    plugin, real = node.path(PLUGIN), node.path(f"{PLUGIN}.real")
    plugin.rename(real)
    try:
        plugin.write_text(IGNORES_DEL)
        plugin.chmod(0o755)
        here.kubectl("delete", "pod", "lost")
        settles(lambda: additions(installation, before), {})
    finally:
        real.rename(plugin)
    assert here.addresses()["stays"] in installation.holdings(node)["addresses"]
