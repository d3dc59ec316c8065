"""Clusters in a controller, and what `wide` asks of each. The first node's switch is real."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from benchmarks.agents import agents
from benchmarks.calls import Call, Caller, reading
from benchmarks.clusters import (
    Manifest,
    app_policies,
    cluster,
    deployment,
    node,
    peer,
    pod,
    policy,
    service,
)
from benchmarks.figures import after_pause
from benchmarks.hooks import EXERCISE
from benchmarks.rig import NODE, SPARE_PORT, Rig, rig
from benchmarks.sides import BrInt
from benchmarks.workload import PER_SWITCH, Workload, logical_port, new_acl, new_host
from ryu_apps.state.addresses import ip_number, ip_text
from tests.support import cluster_policies as tiers
from tests.support import logical as networks
from tests.support import manifests, services
from tests.support.cluster_policies import ALL, PRIMARY, rule, within
from tests.support.manifests import namespace, network

PODS_IN_A_NAMESPACE = 100


def pods(size: int, namespaces: int) -> list[Manifest]:
    return list(cluster(size, namespaces, nodes=max(2, size // PER_SWITCH)))


def namespaces_of(size: int) -> int:
    return max(4, size // PODS_IN_A_NAMESPACE)


def spread_out(size: int) -> list[Manifest]:
    """Namespaces of 100 pods, each with a Service and ten policies."""
    number = namespaces_of(size)
    fronts = [service(f"ns-{index}", app="app-0") for index in range(number)]
    return [*pods(size, number), *fronts, *app_policies(number)]


def ends(size: int, namespaces: int) -> tuple[str, str]:
    """The first pod and the last."""
    return "ns-0/pod-0", f"ns-{namespaces - 1}/pod-{size - 1}"


def _caller(running: Rig | BrInt) -> Caller:
    return Caller(running.api, running.controller.env)


def _outside(number: int) -> str:
    return ip_text(ip_number("198.19.0.0") + number)


def spread(size: int) -> Iterator[Call]:
    """Pods in namespaces of 100, each with a Service and ten policies; a real agent"""
    with rig(spread_out(size)) as running, agents(running.controller, [NODE]):
        call, pair = _caller(running), ends(size, namespaces_of(size))
        yield from _reads(call, pair)
        yield from _writes(call, running)
        yield from _services(call, running)
        yield from _cluster_policy(call, running, pair)
        yield from _commands(call, running, pair)


def _reads(call: Caller, pair: tuple[str, str]) -> Iterator[Call]:
    for path in ("/healthz", "/", "/v1", "/openapi.json", "/v1/controllers", "/v1/vnids/10"):
        yield call.get(path)
    for path in ("pods/ns-0/pod-0", "services/ns-0/web", f"nodes/{NODE}", "underlay"):
        yield call.get(f"/v1/{path}")
    yield call.get("/v1/vnids", pod="ns-0/pod-0")
    yield call.get("/v1/pods", namespace="ns-0")
    yield call.get("/v1/mac-bindings", node=NODE)
    yield call.get("/v1/mac-bindings", ip="10.128.0.2")
    yield call.get("/v1/unplugged", node=NODE)
    yield call.trace(*pair)
    # A copy of the cluster takes in a pod that stands for the name server.
    to_dns = call.get("/v1/trace", from_=pair[0], to="(dns)", is_linear=True)
    yield to_dns.named("GET /v1/trace, to (dns)")
    # A node's flows name every other node.
    for path in ("flows", "tables", "drift"):
        yield call.get(f"/v1/nodes/{NODE}/{path}", is_linear=True)
    for path in ("vnids", "switches", "agents", "pods", "mac-bindings", "export"):
        yield call.get(f"/v1/{path}", is_linear=True)
    yield call.get("/metrics", is_linear=True)
    yield call.watch()
    # Its classes of pods are worked out over the whole cluster.
    yield call.get("/v1/reach", from_="ns-0", to="ns-1", by="workload", is_linear=True)
    outward = call.get("/v1/reach", from_="ns-0", to="(dns)", by="workload", is_linear=True)
    yield outward.named("GET /v1/reach, to (dns)")


def _wide_policy(number: int) -> Manifest:
    return policy("ns-0", f"new-{number}", {"tier": "web"}, [peer("ns-1", tier="web")], number)


def _writes(call: Caller, running: Rig) -> Iterator[Call]:
    yield from call.add("a pod", running.new_pod)
    # Placing a pod weighs every node.
    yield from call.add("a Deployment", lambda n: deployment("ns-0", f"new-{n}", 3), is_linear=True)
    # Each node that has never connected is listed as pending.
    yield from call.add("a node", lambda n: manifests.node(f"new-{n}"), is_linear=True)
    yield call.change("add a namespace", lambda n: namespace(f"new-{n}", serial=str(n)))
    # The new one takes the VNID that the last one freed, and waits 0.2 s for that to settle.
    yield from call.add("a namespace, just after another went", lambda n: namespace(f"new-{n}"))
    yield from call.add("a NetworkPolicy", _wide_policy)

    def take_over() -> float:
        """The address is held until the node has let it go."""
        first, second = (running.new_pod(next(call.numbers)) for _ in range(2))
        call.apply(first)
        call.api.delete("/v1/pods/{namespace}/{name}".format(**first["metadata"]))
        took = call.apply(second | {"status": first["status"]})
        call.delete(second)
        return took

    def prune() -> float:
        call.apply(*(pod("pruned", f"p{next(call.numbers)}", "node-2", "a") for _ in range(10)))
        kept = pod("pruned", f"p{next(call.numbers)}", "node-2", "b")
        return call.apply(kept, prune=True, namespace="pruned")

    yield Call("give a pod an address that was just freed", take_over)
    yield Call("prune one namespace", prune)
    tried = reading(
        "POST /v1/try, of a NetworkPolicy, between two namespaces",
        lambda: call.api.post("/v1/try", _wide_policy(next(call.numbers)), from_="ns-1", to="ns-0"),
    )
    yield tried._replace(is_linear=True)


def _services(call: Caller, running: Rig) -> Iterator[Call]:
    """An agent that has never connected is listed as pending, so these grow with the nodes."""

    def front(number: int, **spec: object) -> Manifest:
        return services.service(f"ns-0/new-{number}", number, select={"app": "app-1"}, **spec)

    def balancer(number: int) -> Manifest:
        made = front(number, externalTrafficPolicy="Local", externalIPs=[_outside(1000 + number)])
        return services.balanced_at(_outside(number), made)

    def listing(number: int) -> Manifest:
        addresses = [_outside(100 * number + index) for index in range(100)]
        return services.endpoint_slice(f"ns-0/new-{number}", "web", addresses, 80)

    def host_port(number: int) -> Manifest:
        made = running.new_pod(number)
        made["spec"]["containers"][0]["ports"][0]["hostPort"] = 20_000 + number
        return made

    backends = count()

    def unready(_: int) -> Manifest:
        backend = call.api.get("/v1/pods", namespace="ns-0")["items"][next(backends)]
        return services.in_state(backend, ready=False)

    yield from call.add_both_ways("a Service", front)
    yield from call.add_both_ways("a Local LoadBalancer with an external IP", balancer)
    yield from call.add_both_ways("an EndpointSlice of 100", listing)
    yield from call.add_both_ways("a pod with a hostPort", host_port)
    yield call.change("turn a pod unready", unready, is_linear=True)


def _cluster_policy(call: Caller, running: Rig, pair: tuple[str, str]) -> Iterator[Call]:
    """Each governs the first namespaces, but every node that has never connected is pending."""

    def admin(number: int) -> Manifest:
        sides = [[rule(verb, within("ns-1"), ports=[number])] for verb in ("Allow", "Deny")]
        return tiers.admin(f"new-{number}", 10, within("ns-0"), *sides)

    def baseline(number: int) -> Manifest:
        return tiers.baseline(ALL, *[[rule("Deny", ALL, ports=[number])]] * 2)

    def firewall(number: int) -> Manifest:
        return tiers.egress_firewall("ns-0", ("Deny", f"{_outside(number)}/32", "TCP 80"))

    def egress_ip(number: int) -> Manifest:
        return tiers.egress_ip(f"new-{number}", [_outside(number)], "ns-0", app="app-1")

    def moved_deny(number: int) -> Manifest:
        """From ns-0's egress to ns-1's ingress or back, which takes guards."""
        sides = [[rule("Allow", within("ns-0"))], [rule("Deny", within("ns-1"))]]
        if number % 2:
            sides = [[rule("Deny", within("ns-0"))], [rule("Allow", within("ns-1"))]]
        sides[0].append(rule("Pass", within("ns-2"), ports=[number]))
        return tiers.admin("moved", 5, ALL, *sides)

    def relabelled(number: int) -> Manifest:
        made = call.api.get("/v1/pods/ns-0/pod-1")
        made["metadata"]["labels"] = {"app": f"app-{number % 10}", "serial": str(number)}
        return made

    def joining(number: int) -> Manifest:
        return namespace(f"udn-{number}", network="shared", **PRIMARY)

    add = call.add_both_ways
    assignable = {"k8s.ovn.org/egress-assignable": ""}
    call.apply(manifests.resource("v1", "Node", "node-2", assignable), namespace("ns-3", **PRIMARY))
    yield from add("an AdminNetworkPolicy", admin)
    yield from add("a ClusterNetworkPolicy", lambda n: tiers.as_alpha_2(admin(n)))
    yield from add("a baseline deny for all pods", baseline)
    yield from add("a UserDefinedNetwork", lambda n: tiers.user_network(f"ns-3/new-{n}"))
    yield from add("an EgressFirewall", firewall)
    yield from add("an EgressIP", egress_ip)
    call.apply(tiers.cluster_network("shared", network="shared"), moved_deny(next(call.numbers)))
    yield call.change("move a deny to the other side", moved_deny, is_linear=True)
    yield call.change("relabel a pod, under egress rules", relabelled, is_linear=True)
    yield call.change("add a namespace to a ClusterUserDefinedNetwork", joining)
    yield call.trace(*pair).named("GET /v1/trace, under an admin policy")
    yield call.run("get adminnetworkpolicies")


def _commands(call: Caller, running: Rig, pair: tuple[str, str]) -> Iterator[Call]:
    for line in ("vnids -n ns-0", "get pod ns-0/pod-0", "get pods -n ns-0"):
        yield call.run(line)
    yield call.run("trace", *pair, "--port", "80")
    yield call.apply_by_command("a pod", running.new_pod)
    for line in (
        "vnids",
        "get pods",
        "get switches",
        f"flows {NODE}",
        "reach --from ns-0 --to ns-1",
    ):
        yield call.run(line, is_linear=True)
    yield call.run("export", is_linear=True, target=3000)


def one_namespace(size: int) -> Iterator[Call]:
    """Pods of one namespace, with one label on all, which a policy and a Service select"""
    among_all = policy("ns-0", "all", {"tier": "web"}, [peer("ns-0", tier="web")])

    def tenth(number: int) -> Manifest:
        peers = [peer("ns-0", app=f"app-{number % 10}")]
        return policy("ns-0", f"new-{number}", {"app": "app-0"}, peers, number)

    with rig([*pods(size, 1), among_all, service("ns-0", tier="web")]) as running:
        call, (first, last) = _caller(running), ends(size, 1)
        yield call.get("/v1/vnids")
        yield call.trace(first, last)
        to_all = call.get("/v1/trace", from_=first, to="svc/ns-0/web", port=80, is_linear=True)
        yield to_all.named("GET /v1/trace, to that Service")
        yield call.get("/v1/vnids/10", is_linear=True)
        yield from call.add("a pod", running.new_pod)
        yield from call.add("a policy that admits a tenth", tenth, is_linear=True)
        yield from call.add("a Service", lambda n: service("ns-0", f"new-{n}", tier="web"))
        yield call.change("label the namespace", lambda n: namespace("ns-0", serial=str(n)))


def two_tenants(size: int) -> Iterator[Call]:
    """Pods of two tenants in multitenant mode, beside a Ryu app that hooks in to count them"""
    with rig([network("multitenant"), *pods(size, 2)], [EXERCISE / "solution.py"]) as running:
        call, api = _caller(running), running.api
        join, part = partial(api.join, "ns-0", to="ns-1"), partial(api.isolate, "ns-0")

        def timed(name: str, before: Callable[[], object], work: Callable[[], object]) -> Call:
            """The app gets an event for each pod whose VNID changes."""
            return Call(name, lambda: (before(), after_pause(work))[1], is_linear=True)

        yield timed("join them", part, join)
        yield timed("make one global", part, partial(api.make_global, "ns-0"))
        yield timed("isolate one", join, part)
        yield from call.add("a pod", running.new_pod)
        yield call.change("add a tenant, which the app hears of", lambda n: namespace(f"new-{n}"))
        yield call.trace(*ends(size, 2)).named("GET /v1/trace, through the app's flows")
        yield call.get(f"/v1/nodes/{NODE}/flows", counts=True, is_linear=True)
        yield call.run(f"flows {NODE} --diff", is_linear=True)


def logical(size: int) -> Iterator[Call]:
    """Logical ports: a switch for every 250, and one router"""
    workload = Workload(size)
    first, last = workload.hosts[0], workload.hosts[-1]

    def balancer(number: int) -> Manifest:
        return networks.balancer(f"new-{number}", ["ls0"], _outside(number), first.ip, last.ip)

    with BrInt(workload) as side:
        side.load()
        call = _caller(side)
        yield call.trace(first.name, last.name)
        yield call.get("/v1/logical-flows", datapath="ls0")
        yield call.get("/v1/port-bindings", datapath="ls0")
        for path in ("logicalports", "port-bindings", "datapath-bindings"):
            yield call.get(f"/v1/{path}", is_linear=True)
        yield call.get(f"/v1/nodes/{NODE}/flows", bridge="br-int", is_linear=True)
        yield from call.add("a port", lambda n: logical_port(new_host(n), port=SPARE_PORT))
        yield from call.add("an ACL", new_acl)
        yield from call.add("a LoadBalancer", balancer)
        yield call.run("lflows", is_linear=True, target=3000)


def selected_namespace(size: int) -> Iterator[Call]:
    """Policies that select a namespace of 50 pods by its label"""
    team = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
    peers = [team | {"podSelector": {"matchLabels": {"app": "client"}}}]

    def admitting(number: int) -> Manifest:
        return policy(f"ns-{number % 200}", f"port-{number}", {}, peers, 1 + number)

    everything = [
        *(node(1), node(2), namespace("clients", team="a")),
        *(pod("clients", f"pod-{number}", "node-2", "client") for number in range(50)),
        *(pod(f"ns-{number}", "server", NODE, "server") for number in range(200)),
        *map(admitting, range(size)),
    ]
    with rig(everything) as running:
        call = _caller(running)

        def relabelling(before: str, after: str) -> float:
            call.apply(namespace("clients", team=before, serial=str(next(call.numbers))))
            return call.apply(namespace("clients", team=after, serial=str(next(call.numbers))))

        yield Call("take the label away", partial(relabelling, "a", "b"), True, 100)
        yield Call("give the label", partial(relabelling, "b", "a"), True, 100)
        yield call.change("add one more", lambda n: admitting(size + n), is_linear=True)
