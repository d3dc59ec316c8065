from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from ryu_apps.api.client import Client
from ryu_apps.errors import ConflictError, RyushiftError
from tests.compute.clouds import RED, flavor, nodes, ours, server
from tests.support.compute_agent import ScriptedAgent
from tests.support.controller import Controller
from tests.support.nova import Nova
from tests.support.waiting import eventually


@contextmanager
def cloud(*documents, **env):
    with Controller(env=env) as controller:
        controller.api.post("/v1/apply", [*nodes(2), RED, *documents])
        with (
            closing(ScriptedAgent(controller.api, "node-1")) as first,
            closing(ScriptedAgent(controller.api, "node-2")) as second,
        ):
            yield controller, Nova(controller.api), first, second


def items(controller, plural):
    return controller.api.get(f"/v1/{plural}")["items"]


def is_clean(controller):
    used = [node["status"].get("used") for node in items(controller, "computenodes")]
    return not any(used) and not items(controller, "logicalports")


def test_states_move_with_the_build_and_the_console_comes_from_the_node():
    with cloud() as (controller, nova, agent, _):

        def state():
            shown = nova.show(web)
            return shown["status"], shown["OS-EXT-STS:task_state"], shown.get("progress")

        web = nova.boot("web", user_data="c2VjcmV0")
        assert agent.guest(web).user_data == b"secret"
        assert state() == ("BUILD", "block_device_mapping", 40)
        agent.report(web, "plugged")
        agent.guest(web, "running")
        assert state() == ("BUILD", "spawning", 80)
        agent.report(web, "running")
        assert state() == ("ACTIVE", None, 100)

        with ThreadPoolExecutor() as pool:
            asked = {"os-getConsoleOutput": {"length": 2}}
            log = pool.submit(nova.ok, "POST", f"servers/{web}/action", asked)
            number = agent.until(lambda orders: orders.guests[0].console)
            agent.report(web, "console", console=number, text="a\nb\nc\n")
            assert log.result() == {"output": "b\nc\n"}

        stranger = Client(controller.url)
        assert "c2VjcmV0" not in str(next(stranger.watch()))
        with pytest.raises(RyushiftError, match="needs a token"):
            next(stranger.stream("/v1/compute/node-1/orders", session=agent.session))
        with pytest.raises(ConflictError, match="join again"):
            next(controller.api.stream("/v1/compute/node-1/orders", session="old"))

        agent.report(web, "stopped")
        assert state() == ("SHUTOFF", None, None)


def test_fifty_concurrent_creates_never_share_a_dedicated_cpu():
    with cloud(flavor("pin", ram=64, cpu_policy="dedicated")) as (controller, nova, *_):
        with ThreadPoolExecutor(50) as pool:
            list(pool.map(lambda n: nova.boot(f"s{n}", flavor="pin"), range(50)))

        def settled():
            statuses = [one["status"] for one in items(controller, "servers")]
            return all("step" in status for status in statuses) and statuses

        statuses = eventually(settled)
        cpus = [(s["node"], s["claim"]["cells"][0]["pins"][0][1]) for s in statuses if "node" in s]
        assert sorted(cpus) == [(f"node-{node}", cpu) for node in (1, 2) for cpu in range(8)]
        assert sum("CoreFilter removed 2" in s.get("fault", "") for s in statuses) == 34


def test_a_killed_controller_carries_on_with_each_build_and_delete():
    with cloud() as (controller, nova, agent, _):
        kept = nova.boot("kept", availability_zone="nova:node-1")
        dropped = nova.boot("dropped", network="red", availability_zone="nova:node-1")
        agent.guest(dropped)
        nova.ok("DELETE", f"servers/{dropped}")
        controller.restart()
        agent.join()
        agent.build(kept)
        assert agent.orders.destroy == (dropped,)
        agent.report(dropped, "gone")
        assert nova.show(kept)["status"] == "ACTIVE"
        assert nova.call("GET", f"servers/{dropped}").status == 404
        assert not items(controller, "logicalports")


def test_a_server_whose_agent_goes_is_built_elsewhere():
    with cloud() as (_, nova, first, second):
        web = nova.boot("web")
        first.guest(web)
        first.close()
        second.build(web)
        assert nova.show(web)["OS-EXT-SRV-ATTR:host"] == "node-2"


def test_a_server_never_starts_unless_a_switch_confirms_its_port():
    with cloud(RYUSHIFT_BUILD_TIMEOUT="2") as (controller, nova, *agents):
        web = nova.boot("web", network="red")
        for agent in agents:
            agent.guest(web)
            agent.report(web, "plugged")
            agent.until(lambda orders: [g.wanted for g in orders.guests] != ["paused"])
            assert agent.orders.guests == ()
        assert "br-int has not confirmed its ports" in nova.wait(web, "ERROR")["fault"]["message"]
        assert is_clean(controller)


def test_a_full_network_is_an_error_that_keeps_no_claim():
    tiny = ours("LogicalSwitch", "tiny", subnet="10.9.0.0/30")
    with cloud(tiny) as (controller, nova, agent, _):
        first = nova.boot("first", network="tiny")
        agent.guest(first)
        fault = nova.wait(nova.boot("second", network="tiny"), "ERROR")["fault"]
        assert "aborted: its ports could not be made" in fault["message"]
        nova.ok("DELETE", f"servers/{first}")
        agent.report(first, "gone")
        assert is_clean(controller)


def test_a_declared_server_waits_for_the_nodes():
    with Controller() as controller:
        controller.api.post("/v1/apply", [*nodes(1), server("declared")])
        nova = Nova(controller.api)
        assert "No node has joined" in nova.wait(nova.boot("made"), "ERROR")["fault"]["message"]
        with closing(ScriptedAgent(controller.api, "node-1")) as agent:
            assert agent.until(lambda orders: orders.guests)[0].name == "declared"
