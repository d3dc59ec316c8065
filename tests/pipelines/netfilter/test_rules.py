import random

from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.netfilter import rules
from ryu_apps.pipelines.netfilter.elements import Set
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key
from tests.support.manifests import cluster_of, drafted, net_namespace, network, pod
from tests.support.services import endpoints, host_subnet, service, sticky

WEB = {"app": "web"}
NODES = [
    host_subnet("node-1", "192.0.2.1", egressCIDRs=["192.0.2.0/24"]),
    host_subnet("node-2", "192.0.2.2", egressCIDRs=["192.0.2.0/24"]),
]


def compiled(cluster, node="node-1"):
    compiler = Compiler(rules.node_elements, cluster, node)
    compiler.settle()
    return compiler


def held(compiler, name):
    return {o.item.key: o.item.value for o in compiler.output.values() if o.item.set is name}


def change(cluster, compiler, *documents):
    compiler.notice(cluster.apply(drafted(cluster, *documents)))
    return compiler.settle()


def test_a_node_port_service_has_two_frontends_with_the_same_backends():
    port = {"port": 80, "targetPort": 8080, "nodePort": 30080}
    cluster = cluster_of(
        *NODES,
        pod("shop/web", labels=WEB),
        service("shop/web", port, select=WEB, type="NodePort", clusterIP="172.30.0.9"),
    )
    address = cluster.require(Pod, "web", "shop").ip
    assert held(compiled(cluster), Set.BACKENDS) == {
        "172.30.0.9 . tcp . 80 . 0": f"{address} . 8080",
        "0.0.0.0 . tcp . 30080 . 0": f"{address} . 8080",
    }
    assert held(compiled(cluster), Set.HAIRPINS) == {f"{address} . {address}": ""}
    assert held(compiled(cluster, "node-2"), Set.HAIRPINS) == {}


def test_headless_and_empty_services_have_no_frontend():
    cluster = cluster_of(
        *NODES,
        pod("shop/web", labels=WEB),
        service("shop/headless", 80, select=WEB, clusterIP="None"),
        service("shop/empty", 80, select={"app": "absent"}),
    )
    assert held(compiled(cluster), Set.FRONTENDS) == {}


def test_one_backend_fewer_in_a_thousand_rewrites_a_few_elements():
    addresses = [f"198.18.{index // 250}.{index % 250 + 1}" for index in range(1000)]
    cluster = cluster_of(*NODES, service("shop/big", 80), endpoints("shop/big", addresses, 80))
    compiler = compiled(cluster)
    for _ in range(10):
        del addresses[7]
        assert len(change(cluster, compiler, endpoints("shop/big", addresses, 80))) < 25
        backends = held(compiler, Set.BACKENDS)
        assert sorted(backends.values()) == sorted(f"{address} . 80" for address in addresses)
        assert {int(key.split()[-1]) for key in backends} == set(range(len(addresses)))


def test_a_pod_recompiles_only_the_service_that_selects_it(monkeypatch):
    services = [service(f"shop/s{index}", 80, select={"app": f"a{index}"}) for index in range(20)]
    cluster = cluster_of(*NODES, *services)
    compiler, asked, backends = compiled(cluster), [], rules.backends
    monkeypatch.setattr(rules, "backends", lambda *args: asked.append(args[1]) or backends(*args))
    change(cluster, compiler, pod("shop/new", labels={"app": "a7"}))
    assert [one.name for one in asked] == ["s7"]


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
            compiler.notice(cluster.apply(draft.changes()))
            compiler.settle()
        assert compiler.output == compiled(cluster).output
