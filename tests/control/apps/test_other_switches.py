"""A switch that is no node's is the apps' alone, until it becomes a node's."""

from pathlib import Path

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.processes import finish
from tests.support.controller import RYU_MANAGER, Controller
from tests.support.manifests import node, text
from tests.support.waiting import eventually

APPS = [str(Path(__file__).with_name("textbook_app.py")), "ryu.app.simple_switch_13"]
TABLE_MISS = " priority=0 actions=CONTROLLER:65535"


def test_a_switch_passes_from_the_apps_to_its_node():
    with Sandbox() as ovs, Controller(command=(*RYU_MANAGER, *APPS)) as controller:

        def dump():
            command = ["ovs-ofctl", "-OOpenFlow13", "--no-stats", "dump-flows", "s1"]
            return finish(command, env=ovs.environment, capture_output=True, text=True).stdout

        def owners():
            return {one["owner"] for one in controller.api.get("/v1/nodes/s1/flows")["items"]}

        ovs.add_bridge("s1")
        ovs.add_ports("s1", {"p1": 1})
        ovs.vsctl("set-controller", "s1", controller.target)
        eventually(lambda: TABLE_MISS in dump() and "0xbeef" in dump())
        assert len(dump().splitlines()) == 2
        ovs.call("netdev-dummy/receive", "p1", "eth(src=02:00:00:00:00:01),eth_type(0x88b5)")
        eventually(lambda: "packet in " in controller.log)

        controller.api.apply(text(node("s1")))
        eventually(lambda: "App textbook_app.Textbook" in owners())
        assert "0xbeef" in dump()
        assert TABLE_MISS not in dump()
