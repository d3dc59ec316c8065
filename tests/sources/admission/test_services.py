import re

import pytest

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.intent.services import backends
from tests.support.manifests import resource
from tests.support.writing import State, network, of, pod


def service(name, *ports, **spec):
    return of("Service", f"red/{name}", spec={"ports": ports or [{"port": 80}], **spec})


def endpoints(address, port=80, protocol="TCP"):
    subset = {"addresses": [{"ip": address}], "ports": [{"port": port, "protocol": protocol}]}
    return of("Endpoints", "red/s", subsets=[subset])


def balanced(name="s", **spec):
    return service(name, type="LoadBalancer", **spec)


def sliced(*addresses, manager="", **port):
    labels = {"kubernetes.io/service-name": "s", "endpointslice.kubernetes.io/managed-by": manager}
    return resource(
        "discovery.k8s.io/v1", "EndpointSlice", "red/s-1", labels, addressType="IPv4",
        endpoints=[{"addresses": [one]} for one in addresses], ports=[{"port": 80, **port}],
    )  # fmt: skip


def backend_ips(state):
    found = state.one("Service", "red/s")
    return [backend.ip for backend in backends(state, found, found.spec.ports[0])]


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
        (service("s", externalIPs=["127.0.0.1"]), "spec.externalIPs[0]: 127.0.0.1 is loopback"),
        (service("s", externalIPs=["lb.example"]), "spec.externalIPs[0]: expected an IPv4"),
        (service("s", externalTrafficPolicy="local"), 'did you mean "Local"?'),
        (balanced(loadBalancerSourceRanges=["10.0.0.1"]), "SourceRanges[0]: expected a CIDR"),
        (balanced() | {"status": {"loadBalancer": {"ingress": [{"ip": "a }"}]}}}, "ingress[0].ip"),
        (sliced("fd00::1"), "endpoints[0].addresses[0]: expected an IPv4 address"),
        (sliced("169.254.0.1"), "is link-local"),
        (sliced("192.0.2.1") | {"addressType": None}, "addressType: missing"),
        (sliced("192.0.2.1") | {"endpoints": [{"addresses": []}]}, "needs at least one"),
        (sliced(*["192.0.2.1"] * 1001), "1001 entries, but the limit is 1000"),
        (sliced("192.0.2.1", port=4789, protocol="UDP"), "could forge tunnel packets"),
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


def test_what_clusters_have_is_taken_with_a_notice():
    low = service("s", {"port": 443, "nodePort": 443}, type="NodePort", externalTrafficPolicy="")
    state = State(
        low, endpoints("172.30.1.2"), service("in", externalIPs=["10.128.0.9", "fd00::1"])
    )
    assert allocated(state, "s")[1] == [443]
    assert "nodePort outside 30000-32767" in state.notices
    assert "lie in the service range" in state.notices
    assert "Service red/in (10.128.0.9)" in state.notices


def test_ipv6_endpoints_are_kept_and_are_no_backends():
    state = State(service("s"), endpoints("fd00::5"), sliced("fd00::6") | {"addressType": "IPv6"})
    assert state.one("Endpoints", "red/s").subsets[0].addresses[0].ip == "fd00::5"
    assert backend_ips(state) == []


def test_a_load_balancer_that_wants_no_node_ports_has_only_those_that_it_names():
    ports = [{"name": "a", "port": 80}, {"name": "b", "port": 81, "nodePort": 30099}]
    state = State(balanced(ports=ports))
    assert allocated(state, "s")[1] == [30000, 30099]
    state.write(balanced(ports=ports, allocateLoadBalancerNodePorts=False))
    assert allocated(state, "s")[1] == [0, 30099]


def test_a_slice_that_kubernetes_derived_gives_way_to_its_origin():
    mirrored = sliced("198.51.100.1", manager="endpointslicemirroring-controller.k8s.io")
    state = State(service("s"), mirrored)
    assert backend_ips(state) == ["198.51.100.1"]
    state.write(endpoints("198.51.100.2"))
    assert backend_ips(state) == ["198.51.100.2"]
    state.write(service("s", selector={"app": "a"}))
    state.write(sliced("198.51.100.1", manager="endpointslice-controller.k8s.io"))
    assert backend_ips(state) == []
    state.write(sliced("198.51.100.1", manager="staff"))
    assert backend_ips(state) == ["198.51.100.1"]


@pytest.mark.parametrize(
    ("status", "ready"),
    [
        ({}, True),
        ({"phase": "Running"}, True),
        ({"phase": "Pending"}, False),
        ({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "True"}]}, False),
        ({"phase": "Running", "conditions": [{"type": "Ready", "status": "Unknown"}]}, False),
        ({"conditions": [{"type": "Ready", "status": False}]}, False),
        (
            {"conditions": [{"type": "X", "status": "False"}, {"type": "Ready", "status": True}]},
            True,
        ),
    ],
)
def test_a_pod_is_a_backend_unless_its_status_says_otherwise(status, ready):
    backend = resource("v1", "Pod", "red/p", {"app": "a"}, status=status)
    assert bool(backend_ips(State(backend, service("s", selector={"app": "a"})))) == ready


def test_the_loser_of_an_address_and_port_is_named():
    rival = balanced("z") | {"status": {"loadBalancer": {"ingress": [{"ip": "198.18.0.1"}]}}}
    containers = [{"ports": [{"containerPort": 80, "hostPort": 8080}]}]
    pods = [pod(f"red/{name}", "node-1", containers=containers) for name in "ab"]
    state = State(service("a", externalIPs=["198.18.0.1"]), rival, *pods)
    assert "Service red/a (TCP 198.18.0.1:80 goes to Service red/z)" in state.notices
    assert "Pod red/b (TCP 192.168.0.11:8080 goes to Pod red/a)" in state.notices
