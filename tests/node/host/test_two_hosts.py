"""Two machines, each with its own Open vSwitch, joined over TLS."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.logical import port, switch
from tests.support.manifests import network, pod, text
from tests.support.rates import mbits
from tests.support.services import service
from tests.support.site import TOKEN, documented
from tests.support.waiting import eventually

LONG = "x" * 100_000
"""Many frames of the full size."""


@pytest.fixture(scope="module")
def hosts(site):
    """`web` is red/web on host-1; `db` is red/db, and `blue` is blue/db, on host-2."""
    site.apply(text(network("multitenant")))
    (site.folder / "index.html").write_text(LONG)
    # The second tunnels from an address that its routes would not choose.
    one, two = site.host("host-1", "192.0.2.1"), site.host("host-2", "192.0.2.9", "192.0.2.2")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(one, "sh", "-ec", documented("node join"))
        two.join("--address", "192.0.2.2")
        site.apply(text(pod("red/db", "host-2", {"app": "db"})))
        attach(site, two, "db", "red/db", RYUSHIFT_TOKEN="")
        attach(site, two, "blue", "blue/db")
        first.result()
    serve(site, "web")
    return one, two


def serve(site, netns):
    site.within(netns)("busybox", "httpd", "-h", site.folder)


def attach(site, host, netns, name, **env):
    site("ip", "netns", "add", netns)
    host.node("attach", netns, name, **env)
    serve(site, netns)


def address(site, path):
    return site.get(f"/v1/pods/{path}")["status"]["podIP"]


def fetches(shell, destination, seconds=20):
    return shell.attempt("curl", "-s", "--max-time", seconds, destination).stdout == LONG


def test_a_tenant_spans_both_hosts_and_is_closed_to_another(site, hosts):
    web, blue = site.within("web"), address(site, "blue/db")
    assert fetches(web, address(site, "red/db"))
    assert fetches(site.within("db"), address(site, "red/web"))
    assert fetches(hosts[0], blue)
    assert not fetches(web, blue, seconds=0.5)
    assert not fetches(site.within("db"), blue, seconds=0.5)


def test_a_pod_reaches_a_service_by_name_and_the_world_outside(site, hosts):
    site.apply(text(service("red/db", 80, select={"app": "db"})))
    web, cluster_ip = site.within("web"), site.get("/v1/services/red/db")["spec"]["clusterIP"]
    assert fetches(web, cluster_ip)
    gateway = web("ip", "route", "show", "default").split()[2]
    lookup = "busybox", "nslookup", "-type=a", "db.red.svc.cluster.local", gateway
    eventually(lambda: cluster_ip in web.attempt(*lookup).stdout)
    web("ping", "-c1", "-W20", "192.0.2.100")


def test_a_pods_bandwidth_is_limited_from_its_attachment_and_changes_live(site, hosts):
    def limit(**limits):
        slow = pod("red/slow", "host-2")
        annotations = {f"kubernetes.io/{way}-bandwidth": rate for way, rate in limits.items()}
        slow["metadata"]["annotations"] = annotations
        site.apply(text(slow))

    def inside(netns):
        prefix = site.within(netns).prefix
        return lambda *argv, **pipes: subprocess.Popen([*prefix, *argv], **pipes)

    def rate(source, destination):
        return mbits(inside(source), inside(destination), address(site, f"red/{destination}"))

    limit(ingress="1M", egress="2M")
    attach(site, hosts[1], "slow", "red/slow")
    assert rate("web", "slow") == pytest.approx(1, rel=0.1)
    assert rate("slow", "web") == pytest.approx(2, rel=0.1)
    limit(egress="3M")
    eventually(lambda: "3Mbit" in site.within("slow")("tc", "qdisc"))
    assert rate("slow", "web") == pytest.approx(3, rel=0.1)
    assert rate("web", "slow") > 10


def test_the_token_is_kept_on_no_node(site, hosts):
    for host in hosts:
        agent = (host.home / "node/agent.pid").read_text().strip()
        assert TOKEN not in host("cat", f"/proc/{agent}/environ", f"/proc/{agent}/cmdline")
        host("grep", "-r", TOKEN, host.home, status=1)


def test_br_int_comes_and_goes_with_a_logical_network(site, hosts):
    ports = [port(f"vm-{n}", "net", f"host-{n}", ip=f"10.0.1.1{n}") for n in (1, 2)]
    site.apply(text(switch("net", "10.0.1.0/24"), *ports))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: attach(site, hosts[n - 1], f"vm-{n}", f"vm-{n}"), (1, 2)))
    assert fetches(site.within("vm-1"), "10.0.1.12")
    hosts[0].node("detach", "vm-1")
    assert site.rest("/v1/logicalports/vm-1", "-XDELETE")[0] == 200
    eventually(lambda: "br-int" not in hosts[0]("ovs-vsctl", "list-br"))


def test_a_pod_is_not_attached_twice_or_on_the_wrong_node(site, hosts):
    site("ip", "netns", "add", "spare")
    assert "red/db is on host-2" in hosts[0].node("attach", "spare", "red/db", status=2)
    assert "attached to web" in hosts[0].node("attach", "spare", "red/web", status=2)
    assert "has an eth0" in hosts[0].node("attach", "web", "red/new", status=2)
    assert site.rest("/v1/pods/red/new")[0] == 404


def test_a_restarted_switch_carries_traffic_again(site, hosts):
    hosts[1].kill("ovs-vswitchd.pid")
    hosts[1].start_switch()
    eventually(lambda: fetches(site.within("web"), address(site, "red/db"), seconds=0.5))


def test_the_agent_alone_restores_a_node_that_has_lost_what_a_reboot_takes(site, hosts):
    host, before = hosts[0], address(site, "red/web")
    host.kill(host.home / "node/agent.pid")
    host.kill("ovs-vswitchd.pid")
    [attached] = json.loads(host.attempt("ryushift", "node", "status", "-ojson").stdout)["items"]
    for device in (attached["port"], "tun0", "br-phy"):
        host.attempt("ip", "link", "delete", device)
    host("sh", "-c", "nft flush ruleset; echo 0 >/proc/sys/net/ipv4/ip_forward")
    host.start_switch()
    site.children.append(host.start("ryushift", "node", "run", log=site.folder / "rebooted.log"))
    eventually(lambda: fetches(host, address(site, "red/db"), seconds=0.5))
    assert before in host.node("attach", "web", "red/web", RYUSHIFT_TOKEN="")
    assert fetches(site.within("web"), address(site, "red/db"))
    assert "It works." in host.node("status")
