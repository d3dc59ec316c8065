"""Policies that are applied with kubectl decide real connections."""

import json
import re
from ipaddress import ip_address
from itertools import permutations

import pytest

from tests.kubernetes.rig import admin_policies
from tests.kubernetes.rig.waiting import settles
from tests.kubernetes.rig.workloads import (
    PORTS,
    Namespace,
    connections,
    from_app,
    on_ports,
    pod,
    pod_spec,
    policy,
    predicted_connections,
)
from tests.support.user import User

WEB, API, DB = PODS = "bank/web", "bank/api", "bank/db"
ALL = {(*pair, port) for pair in permutations(PODS, 2) for port in PORTS}
TO_DB = {connection for connection in ALL if connection[1] == DB}


@pytest.fixture(scope="module")
def pods(cluster):
    with Namespace(cluster, "bank") as namespace:
        namespace.start(pod("web", 1), pod("api", 2), pod("db", 2))
        yield namespace


@pytest.fixture
def bank(pods):
    yield pods
    pods.kubectl("delete", "networkpolicies", "--all")


def holds(namespace, expected):
    """These connections work and no others, and `ryushift reach` says the same."""
    settles(lambda: connections(namespace), expected)
    assert predicted_connections(namespace) == expected


def test_network_policies_take_effect_and_follow_labels(cluster, bank):
    holds(bank, ALL)
    bank.apply(
        policy("db", "db", ingress=[from_app("api", 80, 81)]),
        policy("web", "web", egress=[on_ports(80)]),
    )
    by_web = {(WEB, API, 81), (WEB, API, 82)}
    holds(bank, (ALL - TO_DB - by_web) | {(API, DB, 80), (API, DB, 81)})
    assert "dropped on node-2" in cluster.ryushift("trace", WEB, DB, "--port", "80")

    bank.kubectl("label", "pod", "web", "app=api", "--overwrite")
    holds(bank, ALL - {(WEB, DB, 82), (API, DB, 82)})
    bank.kubectl("label", "pod", "web", "app=web", "--overwrite")
    bank.kubectl("delete", "networkpolicies", "--all")
    holds(bank, ALL)


def test_an_admin_policy_overrules_a_network_policy(cluster, bank):
    admin_policies.define(cluster)  # while the controller runs
    bank.apply(policy("db", "db", ingress=[from_app("api", 80, 82)]))
    cluster.apply(admin_policies.admin_policy(bank, "db", {80: "Deny", 81: "Allow", 82: "Pass"}))
    holds(bank, (ALL - TO_DB) | {(WEB, DB, 81), (API, DB, 81), (API, DB, 82)})
    cluster.kubectl("delete", admin_policies.PLURAL, bank.name)
    holds(bank, (ALL - TO_DB) | {(API, DB, 80), (API, DB, 82)})


def test_a_pod_is_never_open_before_its_policy(here):
    """Datagrams wait for the new pods at their addresses, and each pod's first act is to send."""
    here.start(pod("near", 1))
    here.start(pod("far", 2))
    addresses = here.addresses()
    coming = {str(ip_address(addresses["near"]) + number) for number in (1, 2, 3)}
    sends = [
        f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'{port}', ('{address}', {port}))"
        for port in (81, 80)
        for address in addresses.values()
    ]
    script = "; ".join(["import socket, time", *sends, "time.sleep(999)"])
    spec = pod_spec("python3", "-IS", "-c", script)
    targets = [f"{address}:80" for address in coming]
    with (
        here.repeating("near", "datagrams", *targets),
        here.repeating("far", "datagrams", *targets),
    ):
        here.start(
            policy("closed", "closed", ingress=[], egress=[on_ports(80)]),
            pod("closed-1", 1, spec, app="closed"),
            pod("closed-2", 1, spec, app="closed"),
            pod("open", 1, pod_spec("sleep", "999")),
        )
        assert set(here.addresses().values()) == coming | set(addresses.values())
        settles(lambda: unwanted_datagrams(here, "open") > 100, True)
    assert unwanted_datagrams(here, "closed-1") == unwanted_datagrams(here, "closed-2") == 0
    for receiver in addresses:
        settles(lambda r=receiver: here.run(r, "cat", "/tmp/received").split(), ["80", "80"])


def unwanted_datagrams(namespace, name):
    """How many have come to ports with no listener, since the pod's network namespace was made."""
    counters = namespace.run(name, "cat", "/proc/net/snmp")
    return int(re.search(r"^Udp: \d+ (\d+)", counters, re.MULTILINE)[1])


def test_the_installed_controller_traces_a_packet(installation, bank, tmp_path):
    """Its private Open vSwitch must run with no privileges, on a read-only root."""
    secret = installation.secret()
    (authority := tmp_path / "ca.crt").write_text(secret["ca.crt"])
    settings = {
        "URL": installation.leader_url(),
        "TOKEN": secret["token"],
        "CACERT": str(authority),
    }
    with User(**{f"RYUSHIFT_{name}": value for name, value in settings.items()}) as ryushift:

        def verdict(port):
            return json.loads(ryushift("trace", API, DB, "-p", port, "-o", "json"))["verdict"]

        bank.apply(policy("db", "db", ingress=[from_app("api", 80)]))
        settles(lambda: (verdict(80), verdict(81)), ("delivered", "dropped"))
