import pytest

from ryu_apps.compute.resources.compute_nodes import ComputeNode
from ryu_apps.compute.resources.flavors import Flavor
from ryu_apps.compute.resources.servers import BY_NOVA, Server, Volume
from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.kinds import manifest
from ryu_apps.resources.ovn.acls import PortGroup
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Cluster
from tests.compute.clouds import Cloud, flavor, manifests, nodes, ours, server

ON_RED = [{"switch": "red"}]
NOVAS = {"annotations": {BY_NOVA: "true"}}
CELL = {"cpus": "0-3", "memory": 1024}


@pytest.fixture
def cloud():
    cloud = Cloud(flavor("pin", cpu_policy="dedicated"), ours("Volume", "disk", size=1))
    cloud.boot("made", flavor="pin", networks=ON_RED, metadata=NOVAS)
    cloud.boot("declared", networks=ON_RED)
    return cloud


def test_a_prune_keeps_what_nova_made_and_every_volume(cloud):
    made, port = cloud["made"], cloud.cluster.require(LogicalPort, "made")
    notices = cloud.apply(*cloud.base, prune=True).notices
    assert "kept, as made through Nova's API: Server made" in notices
    assert (cloud["made"], cloud.cluster.require(LogicalPort, "made")) == (made, port)
    assert cloud.names(Server) == cloud.names(LogicalPort) == ["made"]
    assert (cloud.names(Flavor), cloud.names(Volume)) == ([], ["disk"])
    assert cloud.node("node-1").status.session
    assert not cloud.node("node-2").status.used.servers


def test_a_prune_keeps_the_ports_of_a_server_that_is_still_declared(cloud):
    kept = [flavor("pin", cpu_policy="dedicated"), server("declared", networks=ON_RED)]
    assert not cloud.apply(*cloud.base, *kept, prune=True).changes


def test_a_server_and_its_switch_leave_the_start_up_file_together():
    cloud, blue = Cloud(), ours("LogicalSwitch", "blue", subnet="10.2.0.0/24")
    files = [*cloud.base, blue, server("web", networks=[{"switch": "blue"}])]
    cloud.write(lambda draft: admit.start_up(draft, manifests(files)))
    cloud.boot("web", networks=[{"switch": "blue"}])
    assert not cloud.write(lambda draft: admit.start_up(draft, manifests(files))).changes
    cloud.write(lambda draft: admit.start_up(draft, manifests(cloud.base)))
    assert cloud.names(Server) == cloud.names(LogicalPort) == []
    assert cloud.names(LogicalSwitch) == ["red"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda c: c.delete("LogicalPort", "made"), "in use by Server made"),
        (lambda c: c.delete("LogicalSwitch", "red"), "in use"),
        (lambda c: c.delete("Node", "node-1"), "in use"),
        (lambda c: c.apply(*nodes(2), prune=True), "in use"),
        (lambda c: c.apply(ours("LogicalPort", "made", switch="red")), "cannot be rewired"),
        (lambda c: c.apply(server("declared")), "cannot be rebuilt"),
        (lambda c: c.apply(ours("ComputeNode", "node-1", cells=[CELL])), "cannot change"),
        (lambda c: c.apply(server("node-1", networks=ON_RED)), "already used by Node"),
    ],
)
def test_what_a_server_rests_on_stays(cloud, change, problem):
    with pytest.raises(ConflictError, match=problem):
        change(cloud)


def test_a_group_does_not_hold_up_a_delete(cloud):
    cloud.apply(
        ours("PortGroup", "g", ports=["made", "declared"]),
    )
    cloud.delete("Server", "made")
    cloud.report("made", "gone")
    assert cloud.names(LogicalPort) == ["declared"]
    assert cloud.cluster.require(PortGroup, "g").spec.ports == ("declared",)


def test_manifests_carry_servers_and_their_claims_to_another_store(cloud):
    other = Cloud()
    other.cluster = Cluster()
    other.apply(*map(manifest, cloud.cluster.resources.values()))
    assert (other["made"], other["declared"]) == (cloud["made"], cloud["declared"])
    assert other.node("node-1").status.used == cloud.node("node-1").status.used
    twin = manifest(cloud["made"]) | {"metadata": {"name": "twin"}}
    twin["spec"] = {"image": "namespace"}
    del twin["status"]["ports"]
    with pytest.raises(ConflictError, match="0 is another server's"):
        other.apply(twin)


def test_a_node_without_servers_goes_with_its_compute_node():
    cloud = Cloud()
    cloud.delete("Node", "node-2")
    assert cloud.names(ComputeNode) == ["node-1"]


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        (flavor("f", 3, numa_nodes=2), "do not split evenly"),
        (flavor("f", cpu_polcy="dedicated"), 'did you mean "hw:cpu_policy"'),
        (flavor("f", cpu_policy="pinned"), "expected shared or dedicated or mixed"),
        (flavor("f", cpu_thread_policy="isolate"), "needs hw:cpu_policy"),
        (flavor("f", emulator_threads_policy="isolate"), "needs dedicated CPUs"),
        (flavor("f", 2, cpu_policy="mixed", cpu_dedicated_mask="0-1"), "some but not all"),
        (flavor("f", mem_page_size="1GB"), "no whole number"),
        (flavor("f", numa_nodes=1, **{"numa_cpus.0": "0"}), "hw:numa_mem.0: missing"),
        (flavor("f", 2, numa_nodes=1, **{"numa_cpus.0": 0, "numa_mem.0": 512}), "exactly one"),
        (flavor("f", numa_nodes=1, **{"numa_cpus.0": 0, "numa_mem.0": 1}), "adds up to 1 MiB"),
        (flavor("f", **{"resources:VGPU": 1}), "not supported"),
        (flavor("f", **{"pci_passthrough:alias": "gpu"}), "a whole number"),
        (flavor("f", 0), "spec.vcpus"),
        (ours("Image", "i", driver="qemu"), "needs either a kernel or a disk"),
        (ours("Image", "i", kernel="/vmlinuz"), "needs qemu"),
        (ours("KeyPair", "k", publicKey="-----BEGIN OPENSSH"), "one OpenSSH public key"),
        (ours("ComputeNode", "node-9"), "no such node"),
        (ours("ComputeNode", "node-1", cells=[CELL, CELL]), "0 is given twice"),
        (ours("ComputeNode", "node-1", cells=[CELL | {"threads": 3}]), "a divisor"),
        (ours("ComputeNode", "node-1", cells=[CELL], dedicatedCpus="4"), "CPUs of its cells"),
        (ours("ComputeNode", "node-1", dedicatedCpus="0-9999"), "CPUs below 4096"),
        (ours("ComputeNode", "node-1", ratios={"cpu": 0}), "a ratio"),
        (server("s", flavor="m1.tinny"), 'did you mean "m1.tiny"'),
        (server("s", image=""), "no volume to boot from"),
        (server("s", swap=1), "needs 1 MiB of swap"),
        (server("s", networks=[{"switch": "red", "ip": "10.9.0.1"}]), "is not in 10.1.0.0/24"),
    ],
)
def test_bad_input_names_its_cause(document, problem):
    with pytest.raises(InvalidError, match=problem):
        Cloud().apply(document)
