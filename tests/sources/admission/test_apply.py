"""Whole writes: what holds after any of them, pruning, and the start-up files."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.kinds import KINDS
from ryu_apps.resources.kubernetes.network_policies import NetworkPolicy
from ryu_apps.resources.kubernetes.owners import is_replica
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission import vnids
from ryu_apps.state.addresses import contains
from ryu_apps.state.resource import every
from tests.support.writing import State, network, of, owned, pod, workload

NODES = ["node-1", "node-2", "a", "b"]
NAMESPACES = ["red", "blue", "green"]


def random_document(random):
    def maybe(*values):
        return random.choice(values) if random.random() < 0.3 else None

    node, namespace = random.choice(NODES), random.choice(NAMESPACES)
    path = f"{namespace}/{random.choice('wxyz')}"
    mode = random.choice([mode.short for mode in Mode])
    service = {"type": maybe("NodePort"), "clusterIP": maybe("172.30.0.2", "None", "10.96.0.1")}
    return random.choice(
        [
            network(mode, maybe("10.64.0.0/16") or "10.128.0.0/14"),
            of("Node", node, maybe({"disk": "ssd"}), spec={"podCIDR": maybe("10.130.0.0/23")}),
            of("HostSubnet", node, subnet=maybe("10.129.0.0/23"), hostIP=maybe("192.168.0.12")),
            of("Namespace", namespace, maybe({"team": "a"})),
            of("NetNamespace", namespace, netid=maybe(0, 10, 11), egressIPs=maybe(["192.0.2.1"])),
            pod(path, maybe(*NODES), maybe("10.128.0.2", "10.129.0.3"), hostNetwork=maybe(True)),
            pod(path, annotations=maybe({"ryushift.io/port": "p1"}, {"ryushift.io/mac": "learn"})),
            owned(pod(f"{path}-5d-k", maybe(*NODES)), "ReplicaSet", f"{path[-1]}-5d"),
            workload("Deployment", path, maybe({"v": "2"}), replicas=random.randrange(4)),
            workload(
                "DaemonSet", f"{namespace}/agent", None, {"nodeSelector": maybe({"disk": "ssd"})}
            ),
            of("Service", path, spec=service | {"ports": [{"port": 80}]}),
            of("NetworkPolicy", path, spec={}),
            of("ExternalHost", path[-1]),
        ]
    )


def identity(document):
    return document["kind"], document["metadata"].get("namespace"), document["metadata"]["name"]


def random_step(random, state, files):
    documents = {}
    for document in (random_document(random) for _ in range(random.randrange(1, 9))):
        documents[identity(document)] = document
    match random.choice(["apply", "apply", "prune", "start", "start", "delete", "join", "isolate"]):
        case "apply":
            state.write(*documents.values())
            assert state.write(*documents.values()) == []
        case "prune":
            state.write(*documents.values(), prune=True)
            assert state.write(*documents.values(), prune=True) == []
        case "start":
            kept = {key: document for key, document in files.items() if random.random() < 0.7}
            state.start(*(kept | documents).values())
            assert state.start(*(kept | documents).values()) == []
            files.clear()
            files.update(kept | documents)
        case "delete":
            key = random.choice(sorted(state.resources))
            state.delete(key.kind, key.path)
        case "join":
            state.join(random.choice(NAMESPACES), to=random.choice([*NAMESPACES, "default"]))
        case "isolate":
            state.edit(vnids.isolate, [random.choice(NAMESPACES)])


def assert_whole(state):
    cluster = cluster_network(state)
    assert state.names("Node") == state.names("HostSubnet")
    assert state.names("Namespace") == state.names("NetNamespace")
    assert {key.namespace for key in state.resources} <= {"", *state.names("Namespace")}
    held = []
    for host in state.find(every(HostSubnet)):
        assert cluster.subnet_around(host.gateway) == host.subnet
        held += [host.gateway, host.host_ip]
    for found in state.find(every(Pod)):
        host = state.require(HostSubnet, found.node)
        if found.needs_port:
            assert contains(host.subnet, found.ip)
            held += [found.ip, (found.node, found.status.port)]
            assert found.status.mac
            assert found.status.port
        else:
            assert (found.ip, found.status.port) == (host.host_ip, "")
    for service in state.find(every(Service)):
        assert service.spec.cluster_ip == "None" or contains(cluster.service_network, service.ip)
        held += filter(None, [service.ip, *(port.node_port for port in service.spec.ports)])
    for policy in state.find(every(NetworkPolicy)):
        assert policy.status.enforced == (cluster.mode is Mode.NETWORKPOLICY)
        held.append(policy.status.id)
    if cluster.mode is Mode.NETWORKPOLICY:
        held += (("vnid", vnid) for vnid in state.vnids().values())
    assert len(held) == len(set(held))
    assert state.vnids()["default"] == 0
    assert None not in state.vnids().values()
    assert cluster.mode is not Mode.SUBNET or set(state.vnids().values()) == {0}


def without_ids(export):
    return {
        identity(d): d | {"status": None} if d["kind"] == "NetworkPolicy" else d for d in export
    }


@pytest.mark.parametrize("seed", range(40))
def test_any_sequence_of_writes_leaves_a_whole_cluster_that_exports_itself(seed):
    random, state, files, done = Random(seed), State(), {}, Counter()
    for _ in range(25):
        with suppress(ConflictError, InvalidError, NotFoundError):
            random_step(random, state, files)
            done["steps"] += 1
        assert_whole(state)
        # Applying a workload brings back those of its pods that were deleted.
        again = state.write(*state.export())
        assert all(old is None and is_replica(new) for _, old, new in again)
    assert without_ids(State(*state.export()).export()) == without_ids(state.export())
    assert done["steps"] > 4


def test_the_same_input_gives_the_same_cluster():
    documents = [workload("Deployment", f"{name}/web", replicas=3) for name in NAMESPACES]
    assert State(*documents).resources == State(*documents).resources


def test_a_refused_write_changes_nothing():
    state = State(pod("red/a", "node-1", "10.128.0.9"))
    before = dict(state.resources)
    with pytest.raises(ConflictError):
        state.write(pod("blue/fine"), pod("blue/b", "node-1", "10.128.0.9"))
    assert state.resources == before


def test_deleting_what_is_absent_suggests_the_near_miss():
    with pytest.raises(NotFoundError, match='Pod red/wbe-1 does not exist; did you mean "web-1"'):
        State(pod("red/web-1")).delete("Pod", "red/wbe-1")


def test_pruning_deletes_the_rest_and_keeps_allocations():
    web = workload("Deployment", "blue/web", replicas=2)
    state = State(pod("red/a"), of("NetworkPolicy", "blue/deny", spec={}), web)
    addresses = state.pods("ip")
    state.write(web, prune=True)
    assert state.pods("ip") == {name: addresses[name] for name in ("blue/web-0", "blue/web-1")}
    assert state.vnids() == {"default": 0, "blue": 11}
    assert state.names("NetworkPolicy") == []


def test_pruning_never_opens_tenants_by_dropping_the_mode():
    state = State(network("multitenant"), pod("red/a"))
    state.write(pod("red/a"), prune=True)
    assert cluster_network(state).mode is Mode.MULTITENANT
    assert "never pruned: ClusterNetwork default" in state.notices


def test_pruning_by_an_empty_input_is_refused():
    with pytest.raises(InvalidError, match="would delete everything"):
        State(pod("red/a")).write("kind: List\nitems: []", prune=True)


def test_pruning_a_namespaces_manifest_takes_its_labels_but_not_its_pods():
    state = State(of("Namespace", "red", {"team": "a"}), pod("red/a"))
    state.write(pod("red/a"), prune=True)
    assert state.one("Namespace", "red").metadata.labels == {"kubernetes.io/metadata.name": "red"}
    assert state.names("Pod") == ["red/a"]


def test_what_leaves_the_start_up_file_is_deleted_and_the_rest_stays():
    state = State()
    state.start(pod("red/a"), pod("red/b"), pod("red/c"))
    state.write(pod("red/by-rest"))
    addresses = state.pods("ip")
    state.start(pod("red/c"), pod("red/b"))
    del addresses["red/a"]
    assert state.pods("ip") == addresses


def test_an_unchanged_start_up_resource_keeps_later_changes():
    tenants = [of("NetNamespace", "red", netid=20), of("NetNamespace", "blue", netid=30)]
    files = [network("multitenant"), *tenants, pod("red/a"), pod("red/b")]
    state = State()
    state.start(*files)
    state.join("blue", to="red")
    state.delete("Pod", "red/b")
    state.start(*files, pod("green/new"))
    assert state.vnids() == {"default": 0, "red": 20, "blue": 20, "green": 10}
    assert state.names("Pod") == ["green/new", "red/a"]


def test_a_changed_start_up_resource_overrules_later_changes():
    state = State()
    state.start(workload("Deployment", "red/web", replicas=1))
    state.write(workload("Deployment", "red/web", replicas=5))
    state.start(workload("Deployment", "red/web", replicas=2))
    assert state.names("Pod") == ["red/web-0", "red/web-1"]


def test_a_namespace_that_leaves_the_file_stays_for_what_rest_put_there():
    state = State()
    state.start(of("Namespace", "red"), of("Namespace", "blue"))
    state.write(pod("red/by-rest"))
    state.start(of("Namespace", "green"))
    assert state.vnids() == {"default": 0, "red": 10, "green": 12}  # 11 was blue's


def test_pods_move_off_a_node_that_leaves_the_file():
    web = workload("Deployment", "red/web", replicas=2)
    state = State()
    state.start(of("Node", "a"), of("Node", "b"), web)
    state.start(of("Node", "a"), web)
    assert state.pods("node") == {"red/web-0": "a", "red/web-1": "a"}
    assert state.names("Node") == ["a"]
    assert "moved from nodes that are gone: Pod red/web-1" in state.notices


def test_another_start_up_file_leaves_nothing_of_the_first():
    second = [
        network("multitenant", "10.64.0.0/16", 8),
        of("HostSubnet", "a", hostIP="192.168.0.11"),
        of("NetNamespace", "green", netid=10),
        pod("green/b"),
    ]
    state, fresh = State(), State()
    state.start(workload("Deployment", "red/web", replicas=3), pod("blue/a"))
    state.start(*second)
    fresh.start(*second)
    assert state.resources == fresh.resources


def test_new_ranges_in_the_start_up_file_move_what_lies_outside():
    rest = [
        of("HostSubnet", "a"),
        pod("red/a"),
        of("Service", "red/s", spec={"ports": [{"port": 1}]}),
    ]
    state = State()
    state.start(*rest)
    state.start(network(cidr="10.64.0.0/16", bits=8, serviceNetwork="10.96.0.0/16"), *rest)
    assert state.pods("ip") == {"red/a": "10.64.0.2"}
    assert state.one("Service", "red/s").ip == "10.96.0.2"


def test_every_kind_has_its_own_plural():
    assert len({kind.plural for kind in KINDS.values()}) == len(KINDS)
