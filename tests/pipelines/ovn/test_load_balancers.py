"""Load balancers of both families, while their backends change."""

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.held_calls import PORT, Greeter, HeldCall
from tests.support.logical import logical, port, router, switch
from tests.support.manifests import text
from tests.support.waiting import eventually

HOSTS = {"client": 10, "old": 11, "new": 12}
VIPS = ["10.0.0.100", "10.9.0.100", "fd00:1::100", "fd09::100"]


def address(name, vip):
    return f"fd00:1::{HOSTS[name]}" if ":" in vip else f"10.0.0.{HOSTS[name]}"


def balancer(vip, protocol, *backends, port=8000):
    entries = [{"ip": address(name, vip), "port": PORT} for name in backends]
    spec = {"vip": vip, "port": port, "protocol": protocol, "backends": entries}
    return logical("LoadBalancer", f"{protocol.lower()}-{port}", switches=["s"], **spec)


@pytest.fixture(scope="module")
def lab(start_lab):
    ports = (
        port(name, "s", f"node-{1 + number % 2}", ip=f"10.0.0.{number}", ip6=f"fd00:1::{number}")
        for name, number in HOSTS.items()
    )
    lab = start_lab(
        text(switch("s", "10.0.0.0/24", subnet6="fd00:1::/64"), router("r", "s"), *ports)
    )
    with Greeter(lab, "client"), Greeter(lab, "old"), Greeter(lab, "new"):
        yield lab


@pytest.mark.parametrize("vip", VIPS)
def test_udp_moves_to_the_new_backend_and_tcp_carries_on(lab, vip):
    def serve(*backends):
        lab.apply(text(*(balancer(vip, protocol, *backends) for protocol in ("TCP", "UDP"))))

    old, new = (f"{name} {address('client', vip)}" for name in ("old", "new"))
    serve("old")
    eventually(lambda: lab.connects("client", vip, 8000))
    with (
        HeldCall(lab, "client", "UDP", vip, 8000) as udp,
        HeldCall(lab, "client", "TCP", vip, 8000) as tcp,
        HeldCall(lab, "old", "TCP", vip, 8000) as own,
    ):
        assert (udp.ask(), tcp.ask(), own.ask()) == (old, old, f"old {vip}")
        serve("new")
        eventually(lambda: udp.ask() == new)
        assert (tcp.ask(), own.ask()) == (old, f"old {vip}")
        serve()
        eventually(lambda: udp.ask() == "ConnectionRefusedError")
        assert tcp.ask() == old
        serve("old")
        eventually(lambda: udp.ask() == old)


def test_udp_that_was_sent_before_the_balancer_came_reaches_it(lab):
    vip = "10.9.0.101"
    lab.apply(text(balancer(vip, "UDP", "old")))
    with HeldCall(lab, "client", "UDP", vip, 8053) as udp:
        assert not udp.ask().startswith("new")
        lab.apply(text(balancer(vip, "UDP", "new", port=8053)))
        eventually(lambda: udp.ask() == "new 10.0.0.10")


@pytest.mark.parametrize("vip", VIPS[::2])
@pytest.mark.parametrize("ports", [{8000: "old"}, {8000: "old", 8053: "new"}], ids=["one", "two"])
def test_a_fragmented_first_datagram_finds_the_backend_of_its_own_port(lab, vip, ports):
    lab.apply(text(balancer("10.9.0.102", "UDP", port=8053)))
    lab.apply(text(*(balancer(vip, "UDP", name, port=number) for number, name in ports.items())))
    for number, name in ports.items():
        eventually(lambda n=number: lab.probe_all([Probe("client", vip, n, "udp")])[0].answered)
        with HeldCall(lab, "client", "UDP", vip, number) as udp:
            assert [udp.ask(4000), udp.ask(4000)] == [f"{name} {address('client', vip)}"] * 2
