"""NetworkPolicy through REST at 10,000 pods, until the switch has confirmed the change."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.clusters import app_policies, as_list, cluster, peer, policy
from benchmarks.figures import Figure
from benchmarks.rig import rig, write_figures

RUNS = 200


def measure() -> Iterator[Figure]:
    # All its targets are on the connected node, and its peers on another.
    wide = policy("ns-0", "wide", {"tier": "web"}, [peer("ns-50", tier="web")])
    with rig(cluster(10_000, 100)) as running:
        before = running.flow_count()
        running.api.apply(wide)
        flows = running.flow_count() - before
        running.api.delete("/v1/networkpolicies/ns-0/wide", wait=True)
        timings = [running.add_and_remove(wide, "networkpolicies") for _ in range(RUNS)]
        yield from write_figures(
            f"a policy of 100 targets and 100 peers ({flows} flows)", timings, 15
        )

        running.api.apply(as_list(app_policies(100)))
        timings = [running.add_pod(number) for number in range(RUNS)]
        yield from write_figures("a pod that is target and peer, among 1,000 policies", timings, 8)
