"""The agent as a program of its own, which takes the lab's place on a node and can be killed."""

import sys
from contextlib import contextmanager

import msgspec
import pytest

from ryu_apps.errors import SwitchError
from ryu_apps.lab.hosts import SHARED
from ryu_apps.lab.registry import API_SOCKET
from ryu_apps.pipelines.netfilter.updates import Update
from tests.support.calls import call, cluster_ip
from tests.support.held import held
from tests.support.manifests import net_namespace, pod, text
from tests.support.services import external_host, host_subnet, service
from tests.support.waiting import eventually

EGRESS_IP = "192.0.2.50"
PROGRAM = """
import sys, threading
from ryu_apps.api.client import Client
from ryu_apps.node.agent import Agent
agent = Agent(Client(sys.argv[1], input()), "node-1")
threading.Thread(target=agent.run, daemon=True).start()
print(agent.synced.wait(30) or agent.failure, flush=True)
sys.stdin.read()
"""
PORTS = [{"containerPort": 80}, {"containerPort": 80, "protocol": "UDP"}]


def web(backend):
    return service("shop/web", 80, {"port": 80, "protocol": "UDP"}, select={"app": backend})


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(
        text(
            host_subnet("node-1", "192.0.2.1", egressIPs=[EGRESS_IP]),
            external_host("outside", "203.0.113.1"),
            *(pod(f"shop/{name}", "node-1", {"app": name}, PORTS) for name in ("old", "new")),
            pod("shop/client"),
            pod("shop/brief"),
            web("old"),
        )
    )


@contextmanager
def agent(lab):
    """Ends with `kill -9`."""
    command = sys.executable, "-c", PROGRAM, f"unix:{SHARED / API_SOCKET.format(1)}"
    with lab.popen("node-1", *command, stdin=-1) as process:
        print(lab.api.token, file=process.stdin, flush=True)
        assert process.stdout.readline() == "True\n"
        yield
        process.kill()
    eventually(lambda: not lab.api.get("/v1/agents")["items"][0]["connected"])


def test_a_restarted_agent_catches_up_and_breaks_no_connection(lab):
    address = cluster_ip(lab, "shop/web")
    listing = "conntrack", "--dump", "--orig-src", lab.address("shop/brief")
    with agent(lab):
        lab.apply(text(net_namespace("shop", egressIPs=[EGRESS_IP])))
    with (
        held(lab, "shop/client", address, 80) as tcp,
        held(lab, "shop/client", address, 80, "udp") as udp,
    ):
        assert call(lab, "shop/brief", address).answered
        assert call(lab, "shop/client", "outside").caller == EGRESS_IP
        lab.apply(text(web("new"), net_namespace("shop", egressIPs=[])))
        lab.api.delete("/v1/pods/shop/brief", wait=True)
        assert udp()[0] == "shop/old"
        assert lab.run("node-1", *listing).stdout
        with agent(lab):
            assert (tcp()[0], udp()[0]) == ("shop/old", "shop/new")
    assert not lab.run("node-1", *listing).stdout
    assert EGRESS_IP not in lab.run("node-1", "ip", "address").stdout


def test_what_the_node_cannot_do_reaches_the_writer_and_is_tried_again(lab):
    wanted = text(net_namespace("shop", egressIPs=[EGRESS_IP]))
    with agent(lab):
        taken = f"{EGRESS_IP}/32", "dev", "eth0"
        lab.run("node-1", "ip", "address", "add", *taken, check=True)
        with pytest.raises(
            SwitchError, match=r"node-1/netfilter refused .*NetNamespace shop.* ip: "
        ):
            lab.api.apply(wanted)
        lab.run("node-1", "ip", "address", "delete", *taken, check=True)
        lab.apply(text(pod("shop/next")))
        assert call(lab, "shop/next", "outside").caller == EGRESS_IP


@pytest.mark.parametrize("key", ["192.0.2.1 }", "192.0.2.1\n", "a; b", "$a"])
def test_an_element_cannot_hold_nft_syntax(key):
    assert msgspec.convert({"number": 1, "put": [["nodes", "192.0.2.1", ""]]}, Update).put
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"number": 1, "put": [["nodes", key, ""]]}, Update)
