import random
from collections import defaultdict
from itertools import product

import pytest

from ryu_apps.intent.frontends import backends_of, frontend_at
from ryu_apps.node.nftables_pools import Pools
from ryu_apps.node.nftables_state import NftablesState
from ryu_apps.pipelines.netfilter import services
from ryu_apps.pipelines.netfilter.elements import Set
from ryu_apps.pipelines.netfilter.sharing import AgentCompiler, SharedElements
from ryu_apps.pipelines.netfilter.skeleton import MAX_BACKENDS
from ryu_apps.pipelines.netfilter.updates import Update
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key
from tests.support.manifests import cluster_of, drafted, net_namespace, network, pod
from tests.support.services import (
    balanced_at,
    endpoint_slice,
    endpoints,
    host_subnet,
    in_state,
    service,
    sticky,
)

WEB = {"app": "web"}
NODES = [
    host_subnet("node-1", "192.0.2.1", egressCIDRs=["192.0.2.0/24"]),
    host_subnet("node-2", "192.0.2.2", egressCIDRs=["192.0.2.0/24"]),
]


def compiled(cluster, node="node-1", shared=None):
    compiler = AgentCompiler(shared or SharedElements(cluster), node)
    compiler.settle()
    return compiler


def held(compiler, name):
    return {o.item.key: o.item.value for o in compiler.elements().values() if o.item.set is name}


def notice(compiler, delta):
    compiler.shared.notice(delta)
    compiler.notice(delta)


def change(cluster, compiler, *documents):
    notice(compiler, cluster.apply(drafted(cluster, *documents)))
    return compiler.settle()


class Kernel:
    """What an agent would give nftables, for the updates that it is handed."""

    def __init__(self, compiler):
        self.state, self._pools = NftablesState(), Pools()
        self.take(compiler.elements())

    def take(self, updates):
        put = [owned.item for owned in updates.values() if owned]
        update = Update(1, put=put, delete=[slot for slot, owned in updates.items() if not owned])
        return self.state.take(self._pools.expand(update))

    def draws(self):
        """The backends that each frontend draws from, whatever their numbers. They are dense."""
        numbered = defaultdict(dict)
        for key, backend in self.state[Set.BACKENDS].items():
            frontend, _, number = key.rpartition(" . ")
            for_outside, number = divmod(int(number), MAX_BACKENDS)
            numbered[frontend, bool(for_outside)][number] = backend
        assert all(set(one) == set(range(len(one))) for one in numbered.values())
        return {key: sorted(one.values()) for key, one in numbered.items()}

    def meaning(self):
        return self.draws(), {one for one in self.state if one.set is not Set.BACKENDS}


def test_a_node_port_service_has_two_frontends_with_the_same_backends():
    port = {"port": 80, "targetPort": 8080, "nodePort": 30080}
    cluster = cluster_of(
        *NODES,
        pod("shop/web", labels=WEB),
        service("shop/web", port, select=WEB, type="NodePort", clusterIP="172.30.0.9"),
    )
    address = cluster.require(Pod, "web", "shop").ip
    assert Kernel(compiled(cluster)).state[Set.BACKENDS] == {
        "172.30.0.9 . tcp . 80 . 0": f"{address} . 8080",
        "0.0.0.0 . tcp . 30080 . 0": f"{address} . 8080",
    }
    assert held(compiled(cluster), Set.HAIRPINS) == {f"{address} . {address}": ""}
    assert held(compiled(cluster, "node-2"), Set.HAIRPINS) == {}


def test_headless_and_empty_services_translate_nothing():
    cluster = cluster_of(
        *NODES,
        pod("shop/web", labels=WEB),
        service("shop/headless", 80, select=WEB, clusterIP="None"),
        service("shop/empty", 80, select={"app": "absent"}, clusterIP="172.30.0.9"),
    )
    assert Kernel(compiled(cluster)).state[Set.FRONTENDS] == {"172.30.0.9 . tcp . 80": "accept"}


def test_nothing_is_translated_at_a_tunnels_port():
    udp = {"port": 4789, "nodePort": 6081, "protocol": "UDP"}
    cluster = cluster_of(
        *NODES,
        pod(
            "shop/web",
            labels=WEB,
            ports=[{"containerPort": 1, "hostPort": 4789, "protocol": "UDP"}],
        ),
        service("shop/web", udp, select=WEB, type="NodePort", externalIPs=["192.0.2.1"]),
    )
    assert list(held(compiled(cluster), Set.POOLS)) == ["172.30.0.2 . udp . 4789"]


@pytest.fixture
def examined(monkeypatch):
    """The endpoints that the compiler has looked at."""
    seen, candidates = [], services.candidates

    def counting(view, group, port):
        seen.extend(group.endpoints)
        return candidates(view, group, port)

    monkeypatch.setattr(services, "candidates", counting)
    return seen


@pytest.mark.parametrize(
    "listing", [endpoints, lambda path, *rest: endpoint_slice(path, "big", *rest)]
)
def test_one_listed_backend_fewer_in_a_thousand_rewrites_a_few_elements(listing, examined):
    addresses = [f"198.18.{index // 250}.{index % 250 + 1}" for index in range(1000)]
    cluster = cluster_of(*NODES, service("shop/big", 80), listing("shop/big", addresses, 80))
    kernel = Kernel(compiler := compiled(cluster))
    for _ in range(10):
        del addresses[7], examined[:]
        updates = change(cluster, compiler, listing("shop/big", addresses, 80))
        assert len(updates) == 1
        assert len(examined) < 100
        assert sum(map(len, kernel.take(updates))) <= 3
        assert list(kernel.draws().values()) == [sorted(f"{one} . 80" for one in addresses)]


def test_a_pod_that_turns_unready_is_the_only_backend_looked_at(examined):
    pods = [pod(f"shop/web-{n}", f"node-{n % 2 + 1}", WEB) for n in range(200)]
    others = [pod(f"shop/other-{n}", labels={"app": f"a{n}"}) for n in range(20)]
    small = [service(f"shop/s{n}", 80, select={"app": f"a{n}"}) for n in range(20)]
    big = service("shop/web", 80, select=WEB, type="NodePort", externalTrafficPolicy="Local")
    cluster = cluster_of(*NODES, *pods, *others, *small, big)
    compiler = compiled(cluster)
    for changed, pools in (pods[7], ("all", "its node's")), (others[7], ("all",)):
        examined.clear()
        assert 0 < len(change(cluster, compiler, in_state(changed, ready=False))) <= 2
        assert len(examined) == len(pools)


def test_a_pod_elsewhere_that_backs_nothing_changes_nothing():
    cluster = cluster_of(*NODES, service("shop/web", 80, select=WEB))
    assert change(cluster, compiled(cluster), pod("shop/other", "node-2")) == {}


def test_only_the_hosting_node_translates_to_an_egress_ip():
    cluster = cluster_of(
        *NODES, net_namespace("shop", egressIPs=["192.0.2.100"]), pod("shop/web", "node-2")
    )
    address = cluster.require(Pod, "web", "shop").ip
    assert held(compiled(cluster), Set.EGRESS_SOURCES) == {address: "192.0.2.100"}
    assert held(compiled(cluster, "node-2"), Set.EGRESS_IPS) == {}


def test_subnet_mode_has_no_egress_ips():
    cluster = cluster_of(
        network("subnet"), *NODES, net_namespace("shop", egressIPs=["192.0.2.100"])
    )
    assert held(compiled(cluster), Set.EGRESS_IPS) == {}


def test_after_any_changes_the_elements_equal_a_fresh_compile():
    dice = random.Random(3)
    cluster = cluster_of(*NODES)
    compiler = compiled(cluster)
    for _ in range(300):
        namespace, number = dice.choice(["red", "blue"]), dice.randrange(6)
        labels, key = {"app": dice.choice("ab")}, Key(dice.choice(["Pod", "Service"]), "red", "x0")
        spec = dice.choice([{}, {"type": "NodePort"}, sticky(dice.choice([5, 9]))])
        document = dice.choice(
            [
                pod(f"{namespace}/x{number}", f"node-{number % 2 + 1}", labels),
                service(f"{namespace}/x{number}", dice.choice([80, 81]), select=labels, **spec),
                net_namespace(namespace, egressIPs=[f"192.0.2.{len(namespace) * 10 + number % 3}"]),
            ]
        )
        change(cluster, compiler, document)
        if cluster.at(key) and dice.random() < 0.3:
            admit.delete(draft := Draft(cluster), key)
            notice(compiler, cluster.apply(draft.changes()))
            compiler.settle()
        assert compiler.elements() == compiled(cluster).elements()


ADDRESSES = {"192.0.2.1": "node-1", "192.0.2.2": "node-2", "198.18.0.1": "", "172.30.0.9": ""}


def random_document(dice):
    node, number = f"node-{dice.randint(1, 2)}", dice.randrange(2)
    labels = {"app": dice.choice("aab")}
    if dice.random() < 0.6:
        ports = [{"containerPort": 81, "hostPort": dice.choice([0] * 20 + [80, 30000])}]
        state = {"ready": dice.random() < 0.6, "terminating": dice.random() < 0.6}
        return in_state(pod(f"red/p{dice.randrange(24)}", node, labels, ports), **state)
    if dice.random() < 0.3:
        listed = [
            {"addresses": [f"198.19.0.{n}"], "nodeName": node, "conditions": {"ready": n % 3 > 0}}
            for n in dice.sample(range(1, 40), dice.choice([0, 0, 1, 20]))
        ]
        return endpoint_slice("red/slice", f"s{number}", listed, 82)
    document = service(
        f"red/s{number}", {"port": 80, "nodePort": 30000 + number},
        select=labels, type="NodePort", clusterIP=f"172.30.0.{9 + number}",
        externalIPs=dice.sample(["192.0.2.1", "198.18.0.1"], dice.randrange(3)),
        externalTrafficPolicy=dice.choice(["Cluster", "Local"]),
        internalTrafficPolicy=dice.choice(["Cluster", "Local"]),
    )  # fmt: skip
    return balanced_at("198.18.0.1", document) if dice.random() < 0.3 else document


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_the_kernel_draws_the_backends_that_trace_follows(seed):
    dice, cluster = random.Random(seed), cluster_of(*NODES)
    kernel = Kernel(compiler := compiled(cluster))
    for _ in range(200):
        kernel.take(change(cluster, compiler, random_document(dice)))
        key = dice.choice(
            [Key("Service", "red", "s0"), Key("Pod", "red", f"p{dice.randrange(24)}")]
        )
        if cluster.at(key) and dice.random() < 0.2:
            admit.delete(draft := Draft(cluster), key)
            notice(compiler, cluster.apply(draft.changes()))
            kernel.take(compiler.settle())
        assert kernel.meaning() == Kernel(compiled(cluster)).meaning()
        draws = kernel.draws()
        for (address, node), port, outside in product(
            ADDRESSES.items(), (80, 30000), (False, True)
        ):
            frontend, wanted = frontend_at(cluster, address, "TCP", port), []
            if frontend:
                only = frontend.confined_to("node-1", node, outside=outside)
                wanted = [f"{ip} . {number}" for ip, number in backends_of(cluster, frontend, only)]
            taker = kernel.state.frontend(f"{address} . tcp . {port}")
            apart = outside and taker in kernel.state[Set.OUTSIDE_FRONTENDS]
            assert draws.get((taker, apart), []) == sorted(wanted)


def test_an_agent_that_lags_behind_another_ends_with_what_a_fresh_compile_gives():
    dice, cluster = random.Random(7), cluster_of(*NODES)
    prompt = compiled(cluster)
    kernel = Kernel(lagging := compiled(cluster, "node-2", prompt.shared))
    for _ in range(100):
        for _ in range(8):
            delta = cluster.apply(drafted(cluster, random_document(dice)))
            notice(prompt, delta)
            lagging.notice(delta)
            prompt.settle()
        kernel.take(lagging.settle())
        assert kernel.meaning() == Kernel(compiled(cluster, "node-2")).meaning()


def test_a_second_agent_looks_at_no_backend_again(examined):
    cluster = cluster_of(*NODES, pod("shop/web", labels=WEB), service("shop/web", 80, select=WEB))
    first = compiled(cluster)
    assert examined
    examined.clear()
    second = compiled(cluster, "node-2", first.shared)
    assert not examined
    assert held(second, Set.ENDPOINTS) == held(first, Set.ENDPOINTS) != {}
