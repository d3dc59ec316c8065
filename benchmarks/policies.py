"""NetworkPolicy through REST at 10,000 pods, until the switch has confirmed the change."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.clusters import app_policies, as_list, cluster, peer, policy
from benchmarks.figures import Figure
from benchmarks.rig import rig, write_figures

RUNS = 200


def measure() -> Iterator[Figure]:
    # All its targets are on the connected node, and its peers on another.
    peers = [peer("ns-50", tier="web")]
    wide, *others = (
        policy("ns-0", f"wide-{n}", {"tier": "web"}, peers, 1024 + n) for n in range(RUNS + 1)
    )
    with rig(cluster(10_000, 100)) as running:
        before = running.flow_count()
        running.api.apply(wide)
        flows = running.flow_count() - before
        running.api.delete("/v1/networkpolicies/ns-0/wide-0", wait=True)
        timings = [running.add_and_remove(one, "networkpolicies") for one in others]
        yield from write_figures(
            f"a policy of 100 targets and 100 peers ({flows} flows)", timings, 15
        )

        running.api.apply(as_list(app_policies(100)))
        timings = [running.add_pod(number) for number in range(RUNS)]
        yield from write_figures("a pod that is target and peer, among 1,000 policies", timings, 8)
