"""Each tenant pings, and the app must log how many packets that made."""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from checking import exercise, expect

LATE = """
{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: green}, spec: {nodeName: node-1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: green}, spec: {nodeName: node-2}}
"""

with exercise(__file__) as lab:

    def logged(tenant):
        totals = re.findall(rf"\b{tenant} sent (\d+) packets", lab.controller_log())
        return int(totals[-1]) if totals else 0

    def has_flows(tenant):
        vnid = lab.api.get(f"/v1/netnamespaces/{tenant}")["netid"]
        listed = (lab.api.get(f"/v1/nodes/node-{n}/flows")["items"] for n in (1, 2))
        return all(any(f"cookie={vnid:#x}," in one["flow"] for one in flows) for flows in listed)

    def ping(tenant, times):
        expect(lambda: has_flows(tenant), f"both nodes have a flow with {tenant}'s VNID as cookie")
        done = lab.run(f"{tenant}/a", "ping", f"-c{times}", "-A", lab.address(f"{tenant}/b"))
        assert done.returncode == 0, f"{tenant}'s packets must carry on"
        expect(
            lambda: logged(tenant) == 2 * times, f'the log says "{tenant} sent {2 * times} packets"'
        )

    ping("red", 5)
    ping("blue", 3)
    lab.apply(LATE)
    ping("green", 2)
