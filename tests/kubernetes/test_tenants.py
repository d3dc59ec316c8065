"""Multitenant mode, where VNIDs live in the cluster's NetNamespaces."""

from itertools import permutations

import pytest

from tests.kubernetes.rig.cluster import Cluster
from tests.kubernetes.rig.waiting import settles
from tests.kubernetes.rig.workloads import (
    Namespace,
    connections,
    pod,
    predicted_connections,
    service,
)

RED, BLUE, GREEN = ("red/web", "red/db"), ("blue/web",), ("green/web",)


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        started.install_ryushift("--mode", "multitenant")
        yield started


def test_every_tenant_can_use_cluster_dns(cluster):
    cluster.install_dns()
    with Namespace(cluster, "grey") as grey:
        grey.start(pod("client", 1), pod("web", 2), service("web"))
        settles(lambda: grey.reached("client", "web:80"), {"web:80"})


def test_tenants_are_apart_until_they_are_joined(cluster):
    def reach_each_other(*groups):
        expected = {(*pair, 80) for group in groups for pair in permutations(group, 2)}
        settles(lambda: connections(red, blue, green, ports=[80]), expected)
        assert predicted_connections(red, blue, green, ports=[80]) == expected

    def vnid(name):
        return cluster.get("netnamespace", name)["netid"]

    with (
        Namespace(cluster, "red") as red,
        Namespace(cluster, "blue") as blue,
        Namespace(cluster, "green") as green,
    ):
        blue.apply(pod("web", 2))
        green.apply(pod("web", 1))
        red.start(pod("web", 1), pod("db", 2))
        blue.start(pod("web", 2))
        green.start(pod("web", 1))
        reach_each_other(RED)

        cluster.ryushift("vnids", "join", "--to", "red", "blue")
        reach_each_other(RED + BLUE)
        assert vnid("red") == vnid("blue") != vnid("green")

        cluster.ryushift("vnids", "isolate", "blue")
        reach_each_other(RED)

        cluster.kubectl("patch", "netnamespace", "green", "--type=merge", "-p", '{"netid": 0}')
        reach_each_other(RED + GREEN, BLUE + GREEN)
