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

CLIENT, SERVER = "ns-0/pod-0", "ns-0/pod-1"
PODS_IN_A_NAMESPACE = 10


def lab(size: int) -> Iterator[Call]:
    """Pods in a lab of four nodes, on a tree of switches, beside a Ryu app"""
    text = as_list(cluster(size, size // PODS_IN_A_NAMESPACE, nodes=4))
    with NewLab(text, apps=[EXERCISE / "solution.py"], underlay="tree,2,2") as running:
        call = Caller(running.api, os.environ | {"RYUSHIFT_LAB": running.record.name})
        yield from _changes(running, call)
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


def _changes(running: NewLab, call: Caller) -> Iterator[Call]:
    def until(name: str, make: Callable[[int], Manifest], works: Callable[[int], bool]) -> Call:
        def change(made: Manifest, number: int) -> None:
            running.apply(made)
            if not works(number):
                raise AssertionError(f"{name}: the traffic did not pass")

        def trial() -> float:
            made = make(number := 1024 + next(call.numbers))
            took = after_pause(partial(change, made, number))
            call.delete(made)
            running.sync()
            return took

        return Call(name, trial)

    def new_pod(number: int) -> Manifest:
        return pod("ns-0", f"new-{number}", "node-4", f"new-{number}")

    def limited(number: int) -> Manifest:
        made = new_pod(number)
        limits = {f"kubernetes.io/{way}-bandwidth": f"{number}k" for way in ("ingress", "egress")}
        return made | {"metadata": made["metadata"] | {"annotations": limits}}

    def front(number: int) -> Manifest:
        port = {"port": number, "targetPort": 80}
        return services.service(f"ns-0/new-{number}", port, select={"app": "app-1"})

    def admin(number: int) -> Manifest:
        allow = [tiers.rule("Allow", tiers.within("ns-0"), ports=[number])]
        return tiers.admin(f"new-{number}", 1, tiers.within("ns-0"), allow)

    def pings(number: int) -> bool:
        return running.pings(CLIENT, f"ns-0/new-{number}")

    def is_served(number: int) -> bool:
        return running.connects(CLIENT, f"svc/ns-0/new-{number}", number)

    yield until("add a pod", new_pod, pings)
    yield until("add a pod with bandwidth limits", limited, pings)
    yield until("add a Service", front, is_served)
    call.apply(tiers.baseline(tiers.ALL, [tiers.rule("Deny", tiers.ALL, ports=range(1025, 1125))]))
    yield until("open a port by an admin policy", admin, partial(running.connects, CLIENT, SERVER))
