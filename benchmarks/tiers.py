"""100 admin policies of 100 rules at 10,000 pods, until the switch has confirmed a change."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.clusters import APPS, Manifest, as_list, cluster, peer
from benchmarks.figures import Figure, after_pause, seconds
from benchmarks.rig import rig, write_figures

RUNS = 200
POLICIES = RULES = NAMESPACES = 100


def admin_policy(number: int, first_port: int = 1000) -> Manifest:
    """Every pod is its subject. Its rules name each namespace once: whole, or one app of it."""

    def rule(index: int, field: str) -> Manifest:
        pods = peer(f"ns-{(number + index) % NAMESPACES}", app=f"app-{number % APPS}")
        port = first_port if index == 0 else 10_000 + RULES * number + index
        return {
            "action": ("Allow", "Deny", "Pass")[index % 3],
            field: [{"pods": pods} if index % 2 else {"namespaces": pods["namespaceSelector"]}],
            "ports": [{"portNumber": {"protocol": "TCP", "port": port}}],
        }

    ingress = [rule(index, "from") for index in range(RULES // 2)]
    egress = [rule(index, "to") for index in range(RULES // 2, RULES)]
    subject = {"namespaces": {}}
    return {
        "apiVersion": "policy.networking.k8s.io/v1alpha1",
        "kind": "AdminNetworkPolicy",
        "metadata": {"name": f"admin-{number}"},
        "spec": {"priority": number, "subject": subject, "ingress": ingress, "egress": egress},
    }


def measure() -> Iterator[Figure | str]:
    with rig(cluster(10_000, NAMESPACES)) as running:
        before, policies = running.flow_count(), as_list(map(admin_policy, range(POLICIES)))
        loading = seconds(lambda: running.api.apply(policies, timeout=120))
        yield Figure("apply them all", [loading], None, "s")
        yield f"    they add {running.flow_count() - before:,} flows to a node of 250 pods"

        def change(run: int) -> float:
            text = as_list([admin_policy(run % POLICIES, 2000 + run)])
            return after_pause(lambda: running.api.apply(text))

        yield Figure("change one rule", list(map(change, range(RUNS))), 15)
        timings = [running.add_pod(number) for number in range(RUNS)]
        yield from write_figures("add a pod that is a subject of all, and a peer", timings, 8)
