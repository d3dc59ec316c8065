from functools import partial

import pytest

from ryu_apps.compute import steps
from ryu_apps.compute.protocol import Disk, Report
from ryu_apps.compute.resources.compute_nodes import Usage
from ryu_apps.compute.resources.flavors import ImageSpec
from ryu_apps.compute.resources.servers import Server, Volume
from ryu_apps.errors import ConflictError
from ryu_apps.resources.ovn.ports import LogicalPort
from tests.compute.clouds import Cloud, flavor, ours, server

WEB = server("web", flavor="pin", networks=[{"switch": "red"}] * 2)
BUILD = [
    lambda cloud: cloud.take(steps.place, "web"),
    lambda cloud: cloud.take(steps.connect, "web"),
    lambda cloud: cloud.report("web", "plugged"),
    lambda cloud: cloud.take(steps.start, "web"),
    lambda cloud: cloud.report("web", "running"),
]


def built(count, size=2):
    cloud = Cloud(flavor("pin", 2, cpu_policy="dedicated"), size=size)
    before = dict(cloud.cluster.resources)
    cloud.apply(WEB)
    for step in BUILD[:count]:
        step(cloud)
    return cloud, before


def test_a_guest_is_paused_until_its_switch_has_confirmed():
    wanted = [[g.wanted for g in built(n)[0].orders("node-1").guests] for n in range(6)]
    assert wanted == [[], [], ["paused"], ["paused"], ["running"], ["running"]]
    cloud, _ = built(3)
    cloud.report("web", "running")
    assert cloud["web"].status.step == "plugged"


@pytest.mark.parametrize("count", range(6))
def test_a_delete_at_any_step_leaves_nothing(count):
    cloud, before = built(count)
    cloud.delete("Server", "web")
    if count:
        assert cloud.orders("node-1").destroy == (cloud["web"].id,)
        assert cloud.node("node-1").status.used.pinned == (0, 1)
        cloud.report("web", "gone")
    assert cloud.cluster.resources == before


@pytest.mark.parametrize("count", range(1, 6))
def test_a_failure_at_any_step_frees_the_claim_and_the_ports(count):
    cloud, _ = built(count)
    cloud.report("web", "failed", text="no kernel", retry=False)
    assert cloud["web"].status.fault.endswith("aborted: node-1: no kernel")
    assert (cloud.node("node-1").status.used, cloud.names(LogicalPort)) == (Usage(), [])


@pytest.mark.parametrize(
    ("size", "fault"),
    [(4, "Exceeded maximum number of retries."), (2, "No valid host was found. Of 2 nodes, Retry")],
)
def test_alternates_are_tried_and_then_given_up(size, fault):
    cloud, _ = built(0, size)
    while cloud.take(steps.place, "web").node:
        cloud.take(steps.connect, "web")
        cloud.report("web", "failed", text="boom")
        if cloud["web"].status.step == "error":
            break
    status = cloud["web"].status
    assert status.tried == ("node-1", "node-2", "node-3")[:size]
    assert status.fault.startswith(fault)
    assert status.fault.endswith(": boom")


def test_a_node_that_has_failed_comes_last():
    cloud, _ = built(2)
    cloud.report("web", "failed")
    assert {cloud.boot(name).node for name in "abc"} == {"node-2"}


def test_a_step_that_another_controller_took_is_not_taken_again():
    cloud, _ = built(0)
    edit = partial(steps.take, steps.place, cloud["web"])
    assert cloud.write(edit).changes
    assert not cloud.write(edit).changes


def test_only_its_own_node_speaks_for_a_server():
    cloud, _ = built(2)
    report = Report(cloud["web"].id, "failed")
    assert not cloud.write(lambda draft: steps.hear(draft, "node-2", report)).changes


def test_a_silent_agent_loses_the_server_and_takes_no_more():
    cloud, _ = built(2)
    assert cloud.take(partial(steps.give_up, 5), "web").step == "scheduling"
    assert not cloud.node("node-1").status.session


def test_a_port_of_the_same_name_is_never_taken_over():
    cloud, _ = built(1)
    cloud.apply(ours("LogicalPort", "web.eth1", switch="red"))
    with pytest.raises(ConflictError, match=r"web\.eth1 already exists"):
        cloud.take(steps.connect, "web")


def test_orders_have_addresses_and_disks():
    cloud = Cloud(
        ours("LogicalRouter", "r", ports=[{"switch": "red"}]),
        ours("Flavor", "f", vcpus=1, ram=64, disk=2, ephemeral=3, swap=16),
    )
    cloud.boot("web", flavor="f", networks=[{"switch": "red", "ip": "10.1.0.9"}], ephemeral=[1, 2])
    [guest] = cloud.orders("node-1").guests
    assert [(one.address, one.gateway) for one in guest.interfaces] == [("10.1.0.9/24", "10.1.0.1")]
    assert guest.disks == (
        Disk("root", 2048, ImageSpec()),
        Disk("ephemeral", 1024),
        Disk("ephemeral", 2048),
        Disk("swap", 16),
    )


@pytest.mark.parametrize("ends", [False, True])
def test_a_volume_outlives_its_server_unless_told_not_to(ends):
    cloud = Cloud(ours("Volume", "disk", size=1, image="namespace"))
    attached = [{"volume": "disk", "deleteOnTermination": ends}]
    cloud.boot("web", image="", node="node-2", volumes=attached)
    volume = cloud.cluster.require(Volume, "disk")
    with pytest.raises(ConflictError, match="in use by Server web"):
        cloud.delete("Volume", "disk")
    cloud.delete("Server", "web")
    cloud.report("web", "gone")
    assert cloud.orders("node-2").discard == (volume.id,) * ends
    if ends:
        cloud.write(lambda draft: steps.hear(draft, "node-2", Report(volume.id, "discarded")))
        assert cloud.names(Volume) == cloud.names(Server) == []
    else:
        assert cloud.boot("again", image="", volumes=attached).node == "node-2"


def test_a_new_volume_follows_its_server_to_an_alternate():
    cloud = Cloud(ours("Volume", "disk", size=1))
    cloud.place("web", volumes=[{"volume": "disk"}])
    cloud.report("web", "failed")
    assert cloud.take(steps.place, "web").node == "node-2"
    assert cloud.orders("node-1").discard == (cloud.cluster.require(Volume, "disk").id,)
