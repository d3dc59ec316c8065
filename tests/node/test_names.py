"""The name server, over real sockets on loopback. Its asker is no pod, so is in `default`."""

import socket
import threading

import dns.flags
import dns.message
import dns.query
import dns.rcode
import pytest

from ryu_apps.node.names import records
from ryu_apps.node.nameserver import NameServer
from ryu_apps.resources.kubernetes.pods import Pod
from tests.support.manifests import cluster_of, pod
from tests.support.services import endpoints, external_host, host_subnet, service

DB = {"app": "db"}
MANY = [f"198.51.100.{byte}" for byte in range(1, 101)]


def alias(path, target):
    return service(path, type="ExternalName", externalName=target)


@pytest.fixture(scope="module")
def cluster():
    return cluster_of(
        host_subnet("node-1", "192.0.2.1", subnet="10.128.0.0/23"),
        external_host("partner", "203.0.113.1", dnsNames=["api.partner.test"]),
        pod("shop/db-0", labels=DB, ip="10.128.0.10"),
        pod("shop/db-1", labels=DB, ip="10.128.0.11"),
        service("shop/db", {"name": "sql", "port": 5432}, select=DB, clusterIP="172.30.0.5"),
        service("shop/all", {"name": "sql", "port": 5432}, select=DB, clusterIP="None"),
        service("shop/many", 80, clusterIP="None"),
        endpoints("shop/many", MANY, 80),
        alias("shop/pay", "api.partner.test"),
        alias("shop/loop", "loop.shop.svc.cluster.local"),
    )


@pytest.fixture(scope="module")
def ports(cluster):
    udp, tcp = socket.socket(type=socket.SOCK_DGRAM), socket.create_server(("127.0.0.1", 0))
    udp.bind(("127.0.0.1", 0))
    stop = NameServer(cluster, threading.Lock()).serve(udp, tcp)
    yield {"udp": udp.getsockname()[1], "tcp": tcp.getsockname()[1]}
    stop()


def ask(ports, name, kind="A", over="udp"):
    query = dns.message.make_query(name, kind)
    return getattr(dns.query, over)(query, "127.0.0.1", timeout=30, port=ports[over])


def answers(response):
    return sorted(record.to_text() for rrset in response.answer for record in rrset)


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("db.shop.svc.cluster.local", "A", ["172.30.0.5"]),
        ("DB.Shop", "A", ["172.30.0.5"]),
        ("db.shop.svc", "A", ["172.30.0.5"]),
        ("db.shop", "AAAA", []),
        ("all.shop", "A", ["10.128.0.10", "10.128.0.11"]),
        ("db-1.all.shop.svc.cluster.local", "A", ["10.128.0.11"]),
        ("db-0.shop", "A", ["10.128.0.10"]),
        ("10-128-0-10.shop.pod.cluster.local", "A", ["10.128.0.10"]),
        ("pay.shop", "A", ["203.0.113.1", "api.partner.test."]),
        ("partner", "A", ["203.0.113.1"]),
        ("node-1", "A", ["192.0.2.1"]),
        ("_sql._tcp.db.shop", "SRV", ["0 100 5432 db.shop.svc.cluster.local."]),
        (
            "_sql._tcp.all.shop",
            "SRV",
            [f"0 100 5432 db-{index}.all.shop.svc.cluster.local." for index in (0, 1)],
        ),
        ("5.0.30.172.in-addr.arpa", "PTR", ["db.shop.svc.cluster.local."]),
    ],
)
def test_a_name_resolves(ports, name, kind, expected):
    response = ask(ports, name, kind)
    assert (response.rcode(), answers(response)) == (dns.rcode.NOERROR, expected)


@pytest.mark.parametrize("name", ["db", "example.test", "10-128-0-10.bank.pod.cluster.local", "."])
def test_any_other_name_does_not_exist(ports, name):
    assert ask(ports, name).rcode() == dns.rcode.NXDOMAIN


def test_a_short_name_is_completed_in_the_askers_namespace(cluster):
    asker = cluster.require(Pod, "db-0", "shop").ip
    assert records(cluster, "db", asker) == [("A", "172.30.0.5")]
    assert records(cluster, "db-1", asker) == [("A", "10.128.0.11")]


def test_a_long_answer_needs_tcp(ports):
    assert ask(ports, "many.shop").flags & dns.flags.TC
    assert answers(ask(ports, "many.shop", over="tcp")) == sorted(MANY)


def test_a_loop_of_aliases_fails(ports):
    assert ask(ports, "loop.shop").rcode() == dns.rcode.SERVFAIL


def test_rubbish_does_not_stop_the_server(ports):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for rubbish in b"", b"\xff" * 40, ask(ports, "db.shop").to_wire():
            sender.sendto(rubbish, ("127.0.0.1", ports["udp"]))
    assert answers(ask(ports, "db.shop")) == ["172.30.0.5"]
