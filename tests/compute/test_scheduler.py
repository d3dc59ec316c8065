from functools import partial

import pytest

from ryu_apps.compute import steps
from tests.compute.clouds import Cloud, flavor, ours


def test_servers_spread_over_the_nodes():
    cloud = Cloud(size=3)
    assert [cloud.boot(f"s{n}").node[-1] for n in range(6)] == list("123123")


@pytest.mark.parametrize(
    ("policy", "placed"),
    [("affinity", "111"), ("anti-affinity", "12"), ("soft-affinity", "111"),
     ("soft-anti-affinity", "121")],
)  # fmt: skip
def test_groups(policy, placed):
    cloud = Cloud(ours("ServerGroup", "g", policy=policy))
    nodes = []
    for name in "abc":
        if cloud.place(name, group="g").node:
            nodes.append(cloud.take(steps.connect, name).node[-1])
            cloud.report(name, "plugged")
            cloud.take(steps.start, name)
            cloud.report(name, "running")
    assert "".join(nodes) == placed


def test_no_valid_host_says_which_filter_removed_how_many():
    cloud = Cloud(
        ours("ServerGroup", "g", policy="anti-affinity"),
        ours("ComputeNode", "node-2", disabled=True),
        ours("ComputeNode", "node-3", reservedRam=8500),
        size=5,
    )
    cloud.write(partial(steps.leave, name="node-4", session="s"))
    cloud.boot("a", group="g"), cloud.boot("b", group="g")
    status = cloud.place("c", group="g")
    assert (status.step, status.fault) == (
        "error",
        "No valid host was found. Of 5 nodes, ComputeFilter removed 2, RamFilter removed 1,"
        " ServerGroupAntiAffinityFilter removed 2.",
    )


@pytest.mark.parametrize(
    ("size", "fitting", "by"),
    [
        (flavor("f", vcpus=8), 4, "CoreFilter"),
        (flavor("f", vcpus=9), 0, "CoreFilter"),
        (flavor("f", vcpus=3, cpu_policy="dedicated"), 2, "CoreFilter"),
        (flavor("f", ram=4096), 2, "RamFilter"),
        (flavor("f", mem_page_size="large"), 0, "RamFilter"),
        (ours("Flavor", "f", vcpus=1, ram=1, disk=20, ephemeral=10, swap=1), 3, "DiskFilter"),
        (flavor("f", vcpus=2, numa_nodes=2), 0, "NUMATopologyFilter"),
        (flavor("f", **{"pci_passthrough:alias": "gpu:1"}), 1, "PciPassthroughFilter"),
        (flavor("f", **{"capabilities:ssd": "yes"}), 0, "ComputeCapabilitiesFilter"),
    ],
)
def test_capacity(size, fitting, by):
    gpu = {"address": "0000:01:00.0", "alias": "gpu"}
    cloud = Cloud(size, ours("ComputeNode", "node-1", devices=[gpu]), size=1)
    for number in range(fitting):
        assert cloud.place(f"s{number}", flavor="f").node
    assert cloud.place("last", flavor="f").fault.endswith(f"Of 1 node, {by} removed 1.")


def test_a_node_needs_the_driver_and_the_image():
    assert "ImagePropertiesFilter removed 2" in Cloud().place("vm", image="tiny-vm").fault


def test_pinning_moves_shared_guests_away_and_leaves_them_room():
    cloud = Cloud(flavor("wide", vcpus=5), flavor("pin", vcpus=3, cpu_policy="dedicated"), size=1)
    cloud.boot("shared", flavor="wide"), cloud.boot("shared2", flavor="wide")
    assert cloud.orders("node-1").guests[0].cpus == (tuple(range(8)),) * 5
    cloud.boot("pinned", flavor="pin")
    pinned, shared, _ = cloud.orders("node-1").guests
    assert (pinned.cpus, shared.cpus[0]) == (((0,), (1,), (2,)), (3, 4, 5, 6, 7))
    assert "CoreFilter" in cloud.place("more", flavor="pin").fault


def test_dedicated_cpus_are_kept_apart():
    cloud = Cloud(
        ours("ComputeNode", "node-1", dedicatedCpus="6-7"),
        flavor("mixed", 2, cpu_policy="mixed", cpu_dedicated_mask="^0"),
        flavor("pin", cpu_policy="dedicated", emulator_threads_policy="share"),
        size=1,
    )
    cloud.boot("a", flavor="mixed"), cloud.boot("b", flavor="pin")
    mixed, pinned = cloud.orders("node-1").guests
    assert mixed.cpus == (tuple(range(6)), (6,))
    assert (pinned.cpus, pinned.emulator_cpus) == (((7,),), tuple(range(6)))
    assert "CoreFilter" in cloud.place("c", flavor="pin").fault
