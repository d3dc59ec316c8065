import pytest

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.resources.kubernetes.pods import PodStatus
from tests.support.writing import State, network, of, pod

MAC, PORT = "ryushift.io/mac", "ryushift.io/port"


def test_a_bare_pod_gets_everything():
    found = State(pod("red/a")).one("Pod", "red/a")
    assert (found.node, found.ip, found.status.mac) == ("node-1", "10.128.0.2", "0a:58:0a:80:00:02")
    assert found.status.port.startswith("veth")
    assert len(found.status.port) <= 15


def test_nothing_moves_when_pods_come_go_or_are_relabelled():
    state = State(*(pod(f"red/{name}") for name in "abcd"))
    before = state.one("Pod", "red/c")
    state.delete("Pod", "red/a")
    state.write(pod("red/e"), of("Pod", "red/c", {"app": "web"}))
    after = state.one("Pod", "red/c")
    assert (after.node, after.status) == (before.node, before.status)


def test_a_declared_address_comes_first_and_chooses_the_node():
    state = State(pod("red/a", "node-2"), pod("red/b", ip="10.129.0.2"))
    assert state.pods("ip") == {"red/a": "10.129.0.3", "red/b": "10.129.0.2"}
    assert state.pods("node")["red/b"] == "node-2"


def test_addresses_that_cannot_stand_get_one_notice():
    unusable = ["10.244.0.5", "10.128.0.1", "10.128.1.255", "fd00::5"]
    pods = (pod(f"red/p{n}", "node-1", ip) for n, ip in enumerate(unusable))
    state = State(of("ClusterNetwork", "default"), *pods)
    assert sorted(state.pods("ip").values()) == [f"10.128.0.{n}" for n in range(2, 6)]
    assert state.notices.endswith("subnet: Pod red/p0, Pod red/p1, Pod red/p2 and 1 more")
    assert "\n" not in state.notices


def test_two_pods_can_swap_addresses():
    state = State(pod("red/a", ip="10.128.0.2"), pod("red/b", ip="10.128.0.3"))
    state.write(pod("red/a", ip="10.128.0.3"), pod("red/b", ip="10.128.0.2"))
    assert state.pods("ip") == {"red/a": "10.128.0.3", "red/b": "10.128.0.2"}


def test_host_network_and_finished_pods_get_no_port():
    finished = pod("red/done") | {"status": {"phase": "Succeeded", "podIP": "10.128.0.2"}}
    state = State(pod("red/host", "node-1", hostNetwork=True), finished, pod("red/a", "node-1"))
    assert state.one("Pod", "red/host").status == PodStatus(pod_ip="192.168.0.11")
    assert state.one("Pod", "red/done").status == PodStatus(
        phase="Succeeded", invented=("nodeName",)
    )
    assert state.one("Pod", "red/a").ip == "10.128.0.2"


def test_mac_and_port_come_from_annotations_and_never_from_the_status():
    state = State(
        pod("red/a", annotations={MAC: "52:54:00:AB:00:01", PORT: "s1-eth1"}),
        pod("red/b") | {"status": {"mac": "learn", "port": "tun0"}},
    )
    a, b = (state.one("Pod", f"red/{name}").status for name in "ab")
    assert (a.mac, a.port) == ("52:54:00:ab:00:01", "s1-eth1")
    assert (b.mac[:5], b.port[:4]) == ("0a:58", "veth")


def test_an_allocated_port_name_gives_way_to_a_declared_one():
    usual = State(pod("red/a")).one("Pod", "red/a").status.port
    state = State(pod("red/a", "node-1"), pod("red/b", "node-1", annotations={PORT: usual}))
    assert state.one("Pod", "red/a").status.port not in ("", usual)


def test_a_sidecars_ports_are_the_pods():
    sidecar = {"restartPolicy": "Always", "ports": [{"containerPort": 9}]}
    state = State(pod("red/a", initContainers=[{"ports": [{"containerPort": 8}]}, sidecar]))
    assert [port.container_port for port in state.one("Pod", "red/a").ports] == [9]


@pytest.mark.parametrize(
    ("clash", "field"),
    [
        ({"ip": "10.128.0.2"}, "status.podIP"),
        ({"annotations": {PORT: "p1"}}, PORT),
        ({"annotations": {MAC: "52:54:00:00:00:01"}}, MAC),
        ({"annotations": {MAC: "0a:58:0a:80:00:02"}}, MAC),
    ],
)
def test_a_duplicate_names_both_pods(clash, field):
    state = State(pod("red/a", annotations={PORT: "p1", MAC: "52:54:00:00:00:01"}))
    with pytest.raises(ConflictError, match=f"in.yaml: Pod blue/b: {field}: .* by Pod red/a"):
        state.write(pod("blue/b", "node-1", **clash))


@pytest.mark.parametrize(
    ("document", "field"),
    [
        (pod("red/a;b"), "metadata.name"),
        (pod("red/a\n"), "metadata.name"),
        (pod("Red/a"), "metadata.namespace"),
        (pod("red/a", "$(x)"), "spec.nodeName"),
        (pod("red/a", ip="10.128.0.256"), "status.podIP"),
        (of("Pod", "red/a", {"app": "a b"}), "metadata.labels.app"),
        (of("Pod", "red/a", {"a/b/c": "x"}), "metadata.labels"),
        (pod("red/a", containers=[{"ports": [{"containerPort": 0}]}]), "containerPort"),
        (pod("red/a", annotations={MAC: "01:00:5e:00:00:01"}), "unicast"),
        (pod("red/a", annotations={MAC: "lern"}), MAC),
        (pod("red/a", annotations={PORT: "tun0"}), "one of the node's devices"),
        (pod("red/a", annotations={PORT: "a-name-of-16-chs"}), PORT),
        (pod("red/a", annotations={PORT: "--help"}), PORT),
        (pod("red/a", annotations={"ryushift.io/routes": "direct"}), "ryushift.io/routes"),
    ],
)
def test_a_bad_pod_is_refused(document, field):
    with pytest.raises(InvalidError, match=field):
        State(document)


def test_placement_spreads_over_the_nodes_that_may_run_a_pod():
    ssd = {"disk": "ssd"}
    nodes = [of("Node", "a", ssd), of("Node", "b"), of("Node", "c", ssd)]
    cordoned = of("Node", "d", ssd, spec={"unschedulable": True})
    picky = [pod(f"red/p{n}", nodeSelector=ssd | {"kubernetes.io/os": "linux"}) for n in range(4)]
    state = State(*nodes, cordoned, *picky, pod("red/any"))
    assert list(state.pods("node").values()) == ["a", "c", "a", "c", "b"]
    with pytest.raises(ConflictError, match="nodeSelector: no node has disk=tape"):
        state.write(pod("red/odd", nodeSelector={"disk": "tape"}))


def test_an_implied_node_meets_any_selector():
    assert State(pod("red/a", nodeSelector={"disk": "ssd"})).pods("node") == {"red/a": "node-1"}


@pytest.mark.parametrize("node", ["a", None])
def test_a_full_subnet_is_named(node):
    state = State(network(bits=3), of("Node", "a"), *(pod(f"red/p{n}") for n in range(5)))
    with pytest.raises(ConflictError, match=r"Pod red/more: .*10\.128\.0\.0/29 of \w+ a"):
        state.write(pod("red/more", node))
