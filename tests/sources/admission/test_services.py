import re

import pytest

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.intent.services import backends
from tests.support.writing import State, network, of, pod


def service(name, *ports, **spec):
    return of("Service", f"red/{name}", spec={"ports": ports or [{"port": 80}], **spec})


def endpoints(address, port=80, protocol="TCP"):
    subset = {"addresses": [{"ip": address}], "ports": [{"port": port, "protocol": protocol}]}
    return of("Endpoints", "red/s", subsets=[subset])


def allocated(state, name):
    found = state.one("Service", f"red/{name}")
    return found.ip, [port.node_port for port in found.spec.ports]


def test_declared_addresses_and_node_ports_come_first():
    declared = service(
        "b", {"port": 80, "nodePort": 30000}, type="NodePort", clusterIP="172.30.0.2"
    )
    state = State(service("a", type="LoadBalancer"), declared, service("c", clusterIP="None"))
    assert allocated(state, "a") == ("172.30.0.3", [30001])
    assert allocated(state, "c") == ("", [0])


def test_allocations_outlast_a_change_until_the_type_drops_them():
    web, dns = {"name": "web", "port": 80}, {"name": "dns", "port": 53}
    state = State(service("s", web, type="NodePort"))
    state.write(service("s", dns, web | {"port": 8080}, type="NodePort"))
    assert allocated(state, "s") == ("172.30.0.2", [30001, 30000])
    state.write(service("s", web))
    assert allocated(state, "s") == ("172.30.0.2", [0])
    state.write(service("s", type="ExternalName", externalName="db.example.test."))
    assert allocated(state, "s") == ("", [0])


def test_another_clusters_address_is_replaced_with_a_notice():
    state = State(service("s", clusterIP="10.96.0.1"))
    assert allocated(state, "s") == ("172.30.0.2", [0])
    assert "clusterIP is not in 172.30.0.0/16: Service red/s" in state.notices


@pytest.mark.parametrize(
    ("clash", "message"),
    [
        (service("b", clusterIP="172.30.0.2"), "spec.clusterIP: .* used by Service red/a"),
        (
            service("b", {"port": 1, "nodePort": 30000}, type="NodePort"),
            "nodePort: 30000 is already used by Service red/a",
        ),
        (service("b"), "no address is left in 172.30.0.0/30 of ClusterNetwork default"),
    ],
)
def test_a_clash_names_both_sides(clash, message):
    small = network(serviceNetwork="172.30.0.0/30")
    with pytest.raises(ConflictError, match=message):
        State(small, service("a", type="NodePort")).write(clash)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (service("s", {"port": 65536}), "spec.ports[0].port"),
        (service("s", {"port": 80, "targetPort": "80"}), "spec.ports[0].targetPort"),
        (service("s", {"port": 80, "nodePort": 30000}), "needs type NodePort"),
        (service("s", {"port": 80, "nodePort": 65536}, type="NodePort"), "from 1 to 65535"),
        (service("s", {"port": 80, "name": "a"}, {"port": 80, "name": "b"}), '"TCP 80" is given'),
        (service("s", {"port": 80}, {"port": 81}), "spec.ports[0].name: missing"),
        (service("s", clusterIP="None", type="NodePort"), "cannot be headless"),
        (service("s", clusterIP="none"), "spec.clusterIP: expected an IPv4 address"),
        (service("s", selector={"matchLabels": {"a": "b"}}), "spec.selector.matchLabels"),
        (service("s", sessionAffinityConfig={"clientIP": {"timeoutSeconds": 0}}), "timeoutSeconds"),
        (of("Service", "red/s"), "spec.ports: missing"),
        (endpoints("127.0.0.1"), "is loopback"),
        (endpoints("169.254.1.1"), "is link-local"),
        (endpoints("224.0.0.1"), "is multicast"),
        (endpoints("192.0.2.1 . 80"), "expected an IPv4 address"),
        (endpoints("192.0.2.1", 0), "subsets[0].ports[0].port"),
    ],
)
def test_a_bad_service_is_refused(document, message):
    with pytest.raises(InvalidError, match=re.escape(message)):
        State(document)


@pytest.mark.parametrize("port", [4789, 6081, 9999])
@pytest.mark.parametrize("address", ["192.0.2.1", "10.131.4.1"])
def test_endpoints_reach_a_tunnel_port_only_on_a_pod(address, port):
    state = State(network(vxlanPort=9999), endpoints(address, port, "TCP"))
    assert state.write(endpoints("10.131.4.2", port, "UDP"))
    with pytest.raises(InvalidError, match="could forge tunnel packets"):
        state.write(endpoints(address, port, "UDP"))


def test_a_host_network_pod_is_no_backend_on_a_tunnel_port():
    pods = [pod("red/host", "node-1", hostNetwork=True), pod("red/plain", "node-1")]
    for document in pods:
        document["metadata"]["labels"] = {"app": "a"}
    ports = [{"port": port, "protocol": "UDP"} for port in (4789, 4790)]
    state = State(*pods, service("s", *ports, selector={"app": "a"}))
    found = state.one("Service", "red/s")
    addresses = [[b.ip for b in backends(state, found, port)] for port in found.spec.ports]
    assert addresses == [["10.128.0.2"], ["10.128.0.2", "192.168.0.11"]]


def test_what_we_do_not_implement_gets_a_notice():
    state = State(service("s", trafficDistribution="PreferClose"))
    assert "spec.trafficDistribution: not implemented" in state.notices
