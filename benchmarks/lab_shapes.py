"""A lab, and what `wide` asks of it. A change is timed until real packets pass."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.calls import Call, Caller, reading
from benchmarks.clusters import Manifest, as_list, cluster, pod
from benchmarks.figures import after_pause
from benchmarks.hooks import EXERCISE
from ryu_apps.lab.launch import NewLab
from tests.support import cluster_policies as tiers
from tests.support import services
from tests.support.manifests import namespace, resource

CLIENT, SERVER, OUTSIDE = "ns-0/pod-0", "ns-0/pod-1", "partner"
BALANCER = "198.18.0.1"
CLOSED = "Deny", "0.0.0.0/0"
PODS_IN_A_NAMESPACE = 10


def lab(size: int) -> Iterator[Call]:
    """Pods in a lab of four nodes, on a tree of switches, beside a Ryu app"""
    pods = cluster(size, size // PODS_IN_A_NAMESPACE, nodes=4)
    text = as_list([*pods, services.external_host(OUTSIDE, "203.0.113.1")])
    with NewLab(text, apps=[EXERCISE / "solution.py"], underlay="tree,2,2") as running:
        call = Caller(running.api, os.environ | {"RYUSHIFT_LAB": running.record.name})
        for changes in (_pods, _services, _cluster_policy):
            yield from changes(running, partial(_until, running, call))
        yield reading("a ping", partial(running.pings, CLIENT, SERVER))
        yield call.get("/v1/underlay")
        yield call.run("lab status", is_linear=True)
        yield call.run("lab logs")
        yield call.run(f"lab exec {CLIENT} true")
        yield call.run("reach --live --from ns-0 --to ns-1 --port 80")
        shaping = partial(running.shape_link, "s1", "s2")
        yield Call("shape a link", lambda: after_pause(lambda: shaping(bw=next(call.numbers))))
        yield call.run("lab link s1 s2 plain")
        yield call.run("lab restart", is_linear=True)


def _until(
    running: NewLab,
    call: Caller,
    name: str,
    make: Callable[[int], Manifest],
    works: Callable[[int], bool],
    before: Callable[[int], object] = lambda number: None,
) -> Call:
    """Times applying something new until it works, and not `before`, nor its later deletion."""

    def change(made: Manifest, number: int) -> None:
        running.apply(made)
        if not works(number):
            raise AssertionError(f"{name}: the traffic did not pass")

    def trial() -> float:
        before(number := 1024 + next(call.numbers))
        took = after_pause(partial(change, made := make(number), number))
        call.delete(made)
        running.sync()
        return took

    return Call(name, trial)


def _new_pod(number: int) -> Manifest:
    return pod("ns-0", f"new-{number}", "node-4", f"new-{number}")


def _pods(running: NewLab, until: Callable[..., Call]) -> Iterator[Call]:
    def limited(number: int) -> Manifest:
        made = _new_pod(number)
        limits = {f"kubernetes.io/{way}-bandwidth": f"{number}k" for way in ("ingress", "egress")}
        return made | {"metadata": made["metadata"] | {"annotations": limits}}

    def with_host_port(number: int) -> Manifest:
        made = _new_pod(number)
        made["spec"]["containers"][0]["ports"][0]["hostPort"] = number
        return made

    def pings(number: int) -> bool:
        return running.pings(CLIENT, f"ns-0/new-{number}")

    def is_served(number: int) -> bool:
        return running.connects(OUTSIDE, running.address("node-4"), number)

    yield until("add a pod", _new_pod, pings)
    yield until("add a pod with bandwidth limits", limited, pings)
    yield until("add a pod with a hostPort", with_host_port, is_served)


def _services(running: NewLab, until: Callable[..., Call]) -> Iterator[Call]:
    def front(number: int, **labels: str) -> Manifest:
        port = {"port": number, "targetPort": 80}
        return services.service(f"ns-0/new-{number}", port, select=labels)

    def balancer(number: int) -> Manifest:
        return services.balanced_at(BALANCER, front(number, app="app-1"))

    def listing(number: int) -> Manifest:
        name = f"new-{number}"
        return services.endpoint_slice(f"ns-0/{name}", name, [running.address(SERVER)], 80)

    def is_served(number: int) -> bool:
        return running.connects(CLIENT, f"svc/ns-0/new-{number}", number)

    yield until("add a Service", partial(front, app="app-1"), is_served)
    yield until("add a LoadBalancer", balancer, partial(running.connects, CLIENT, BALANCER))
    yield until("add an EndpointSlice", listing, is_served, lambda n: running.apply(front(n)))


def _cluster_policy(running: NewLab, until: Callable[..., Call]) -> Iterator[Call]:
    def admin(number: int) -> Manifest:
        allow = [tiers.rule("Allow", tiers.within("ns-0"), ports=[number])]
        return tiers.admin(f"new-{number}", 1, tiers.within("ns-0"), allow)

    def firewall(number: int) -> Manifest:
        allow = "Allow", f"{running.address(OUTSIDE)}/32", f"TCP {number}"
        return tiers.egress_firewall("ns-0", allow, CLOSED)

    def wall(_: int) -> None:
        running.apply(tiers.egress_firewall("ns-0", CLOSED))

    def spare_address(number: int) -> str:
        return f"{running.address('node-2').rpartition('.')[0]}.{100 + number % 100}"

    def egress_ip(number: int) -> Manifest:
        return tiers.egress_ip(f"new-{number}", [spare_address(number)], "ns-0")

    def leaves_by_it(number: int) -> bool:
        return running.probe(CLIENT, OUTSIDE, port=number).caller == spare_address(number)

    def shared(number: int) -> Manifest:
        return tiers.cluster_network(f"new-{number}", pair=str(number))

    def strangers(number: int) -> None:
        for name in (f"a-{number}", f"b-{number}"):
            home = namespace(name, pair=str(number), **tiers.PRIMARY)
            running.apply(as_list([home, pod(name, "pod", "node-4", "app")]))

    def are_joined(number: int) -> bool:
        return running.pings(f"a-{number}/pod", f"b-{number}/pod")

    running.apply(resource("v1", "Node", "node-2", {"k8s.ovn.org/egress-assignable": ""}))
    gets_out = partial(running.connects, CLIENT, OUTSIDE)
    yield until("open a port in an EgressFirewall", firewall, gets_out, wall)
    yield until("add an EgressIP", egress_ip, leaves_by_it)
    yield until("add a ClusterUserDefinedNetwork", shared, are_joined, strangers)
    deny = tiers.rule("Deny", tiers.ALL, ports=range(1025, 1125))
    running.apply(tiers.baseline(tiers.ALL, [deny]))
    is_open = partial(running.connects, CLIENT, SERVER)
    yield until("open a port by an AdminNetworkPolicy", admin, is_open)
    yield until("  by a ClusterNetworkPolicy", lambda n: tiers.as_alpha_2(admin(n)), is_open)
