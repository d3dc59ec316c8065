"""A sandbox's wiring, on whichever datapath this machine has, and with no Kubernetes."""

import sys

from ryu_apps.resources.kubernetes.sandboxes import sandbox_port
from tests.support.manifests import network, pod, text
from tests.support.waiting import eventually

ADDRESS = "10.128.0.7"
PREAMBLE = f"""
from ryu_apps.node.cni import ports
from ryu_apps.node.host import cluster, namespaces, record, switch
from ryu_apps.resources.links import Bandwidth
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet

joined, address = record.joined(), "{ADDRESS}"
view = cluster.Controller(joined, None).view("hostsubnets", "clusternetworks")
node = view.require(HostSubnet, "host-1")
pods = ports.PodNetwork(switch.HostSwitch(joined.fabric), node, cluster_network(view))
with namespaces.opened("web") as inside:
    print("""


def test_a_port_is_closed_until_it_has_flows_and_leaves_nothing(site):
    def evaluate(expression):
        return host(sys.executable, "-c", f"{PREAMBLE}{expression})")

    def pings(seconds):
        return not web.attempt("ping", "-c1", f"-W{seconds}", "10.128.0.1").returncode

    def state():
        listings = "ip -brief link; ovs-vsctl list-ports br0; ovs-appctl dpctl/dump-conntrack"
        return host("sh", "-ec", f"{listings}; conntrack --dump")

    site.apply(text(network("multitenant")))
    host, web, port = site.host("host-1", "192.0.2.1"), site.within("web"), sandbox_port(ADDRESS)
    host.join()
    site("ip", "netns", "add", "web")
    evaluate("ports.plug(pods, inside, address, Bandwidth())")
    assert not pings(1)
    assert f"no flows for {port}" in evaluate("*ports.faults(pods, inside, address)")

    site.apply(text(pod("red/web", "host-1", ip=ADDRESS, port=port)))
    eventually(lambda: pings(5))
    assert evaluate("*ports.faults(pods, inside, address)") == "\n"
    assert port in state()
    assert ADDRESS in state()

    evaluate("ports.unplug(pods.switch, address)")
    assert port not in state()
    assert ADDRESS not in state()
