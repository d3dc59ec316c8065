"""Has real OVN program a node, and gathers what a support engineer would paste from it.

Run as a module, it prints that paste. `dumps/ovn-25.03.txt.gz` is what it printed on Debian 13.
"""

import re
import shlex
import subprocess

from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.support.ovn import Ovn
from tests.support.waiting import eventually

# web and db share a switch and a security group. The router has a gateway port on a provider
# network, which br-ex carries, and gives web a floating address. 10.9.0.0/24 lies behind far,
# a port on another node.
NETWORK = """
ls-add inside
lsp-add inside web -- lsp-set-addresses web "02:00:00:00:00:0a 10.0.0.10"
lsp-set-port-security web "02:00:00:00:00:0a 10.0.0.10"
lsp-add inside db -- lsp-set-addresses db "02:00:00:00:00:0b 10.0.0.11"
lsp-add inside far -- lsp-set-addresses far "02:00:00:00:00:0c 10.0.0.12"
pg-add group web db
acl-add group to-lport 1002 "outport == @group && ip4 && tcp.dst == 80" allow-related
acl-add group to-lport 1001 "outport == @group && ip" drop
acl-add group to-lport 1003 "ip4.src == {10.0.0.10, 10.0.0.12} && tcp.dst == {81, 83, 85}" drop
acl-add group from-lport 1004 "inport == @group && ip4 && tcp.dst == 23" reject
acl-add group from-lport 1003 "inport == @group && ip4 && tcp.dst == 25" drop
acl-add group from-lport 1002 "inport == @group && ip4" allow-related
lb-add site 10.0.0.100:80 10.0.0.11:80 -- ls-lb-add inside site
ls-add provider
lsp-add provider uplink -- lsp-set-type uplink localnet -- lsp-set-addresses uplink unknown
lsp-set-options uplink network_name=physnet
lr-add edge
lrp-add edge edge-inside 02:00:00:00:00:01 10.0.0.1/24
lsp-add inside inside-edge -- lsp-set-type inside-edge router
lsp-set-addresses inside-edge router -- lsp-set-options inside-edge router-port=edge-inside
lrp-add edge edge-out 02:00:00:00:01:01 192.0.2.2/24
lsp-add provider out-edge -- lsp-set-type out-edge router
lsp-set-addresses out-edge router -- lsp-set-options out-edge router-port=edge-out
lrp-set-gateway-chassis edge-out node
lr-route-add edge 0.0.0.0/0 192.0.2.1
static-mac-binding-add edge-out 192.0.2.1 02:00:00:00:01:fe
lr-route-add edge 10.9.0.0/24 10.0.0.12
lr-nat-add edge snat 192.0.2.2 10.0.0.0/24
lr-nat-add edge dnat_and_snat 192.0.2.10 10.0.0.10
lr-policy-add edge 100 "ip4.dst == 198.51.100.66" drop
"""

SYN = (
    "eth(src=02:00:00:00:00:0a,dst=02:00:00:00:00:0b),eth_type(0x0800),"
    "ipv4(src={},dst=10.0.0.11,proto=6,tos=0,ttl=64,frag=no),tcp(src=4000,dst={}),tcp_flags(syn)"
)
ASKING = (
    "eth(src=02:00:00:00:00:0a,dst=ff:ff:ff:ff:ff:ff),eth_type(0x0806),"
    "arp(sip=10.0.0.10,tip=10.0.0.77,op=1,sha=02:00:00:00:00:0a,tha=00:00:00:00:00:00)"
)
# From web: two for closed ports of db, one with a false source, a broadcast, and one that passes.
PACKETS = [
    *(SYN.format("10.0.0.10", port) for port in (21, 22)),
    *(SYN.format("10.0.0.99", 80), ASKING, SYN.format("10.0.0.10", 80)),
]


def make_paste(*options):
    """The options are those of `ovs-ofctl`."""
    with Sandbox() as switch, Ovn() as ovn:

        def ofctl(*words):
            command = ["ovs-ofctl", *options, *words]
            printed = subprocess.check_output(command, env=switch.environment, text=True)
            return f"$ {' '.join(command)}\n{printed}"

        switch.add_bridge("br-ex", "fail_mode=standalone")
        switch.add_ports("br-ex", {"eth1": 1})
        switch.vsctl("set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings=physnet:br-ex")
        ovn.add_node(switch, "node", "172.16.0.1")
        ovn.declare_node("other", "172.16.0.2")
        for command in NETWORK.strip().splitlines():
            ovn.nbctl("--wait=sb", *shlex.split(command))
        ovn.bind({"far": "other"})
        switch.add_ports("br-int", {"tap-web": 10, "tap-db": 11})
        for port in ("web", "db"):
            switch.vsctl("set", "Interface", f"tap-{port}", f"external_ids:iface-id={port}")
            ovn.nbctl("wait-until", "Logical_Switch_Port", port, "up=true")
        switch.vsctl("wait-until", "Interface", "patch-br-int-to-uplink", "ofport>0")
        ovn.nbctl("--wait=hv", "sync")
        switch.call("netdev-dummy/receive", "tap-web", *PACKETS)
        eventually(
            lambda: re.search(r"n_packets=2,.*output:\"?(11|tap-db)", ofctl("dump-flows", "br-int"))
        )
        switch.call("revalidator/wait")
        listing = ovn._run("ovn-sbctl", f"--db={ovn._sb}", "--uuid", "lflow-list")
        dumps = [
            ofctl(command, bridge)
            for bridge in ("br-int", "br-ex")
            for command in ("show", "dump-flows", "dump-groups")
        ]
        dumps = [re.sub(r" (duration|n_bytes|idle_age)=\S+", "", one) for one in dumps]
        ports = f"$ ovs-appctl dpif/show\n{switch.call('dpif/show')}"
        return "".join([*dumps, ports, "$ ovn-sbctl --uuid lflow-list\n", listing])


if __name__ == "__main__":
    print(make_paste("-O", "OpenFlow15"), end="")
