"""br0's tables, registers and fixed ports. Traces and the docs take their words from here."""

from ryu_apps.openflow.fields import CT_LABEL, CT_MARK, PKT_MARK, REG
from ryu_apps.openflow.flow import PIECE, Stage
from ryu_apps.pipelines.neighbours import LINK_IN, LINK_OUT

BRIDGE = "br0"
TUNNEL_PORT = "vxlan0"
NODE_PORT = "tun0"


class Table(Stage):
    ENTRY = 0, "Sort packets by where they came in."
    TUNNEL_SOURCE = 10, "Admit tunnel packets from known nodes."
    POD_SOURCE = 20, "Admit a pod's own addresses, and set the source VNID."
    CONNTRACK = 21, "Look up the connection, or learn from ARP."
    SERVICE_RETURN = 25, "Restore the source VNID after the node's DNAT."
    CONNECTION = 26, "Note the connection's client, server and port."
    EGRESS_POLICY = 27, "Judge the connection by its client's NetworkPolicies."
    ROUTE = 30, "Sort packets by destination."
    LOCAL_ARP = 40, "Deliver ARP to a local pod."
    REMOTE_NODE = 50, "Tunnel to the node that holds the destination."
    SERVICE = 60, "Hand Service addresses to the node."
    GET_ARP = 66, "Look up the destination's MAC."
    LOOKUP_ARP = 67, "Tell the controller of a binding that is not yet known."
    POD_DESTINATION = 70, "Find the local pod, and set the destination VNID and port."
    SERVER_TENANT = 75, "Look up the server's VNID, for table 77's egress rules."
    CHAINS = 76, "Ask a pod's user-defined network and admin policies, in order."
    RULES = 77, "Find the first rule of one of those that matches."
    VERDICT = 78, "Allow, deny, or pass on to the next tier."
    POLICY = 80, "Judge by tenant, or by the server's NetworkPolicies."
    OUTPUT = 81, "Commit the connection, check what conntrack returns, and send."
    WAY_OUT = 100, "Choose the node by which to leave the cluster."
    FIREWALL = 101, "Judge by the namespace's egress firewall."
    MULTICAST = 110, "Admit multicast from tenants that enabled it."
    MULTICAST_REMOTE = 111, "Copy multicast to the tenant's other nodes."
    MULTICAST_LOCAL = 120, "Copy multicast to the tenant's local pods."
    CARRY_ON = 250, "Take back a packet from an app's table, 200 to 249."
    VERSION = 253, "Record the mode, as OpenShift does."


ASIDE = (Table.GET_ARP, Table.LOOKUP_ARP, Table.SERVER_TENANT, Table.RULES, Table.OUTPUT)
"""Our own tables, which a path in OpenShift's terms leaves out."""

SRC_VNID = REG[0].bits(name="src_vnid", purpose="The source's VNID.")
DST_VNID = REG[1].bits(name="dst_vnid", purpose="The destination's VNID.")
OUT_PORT = REG[2].bits(name="out_port", purpose="The output port.")

DESCRIBED = REG[3].bits(0, 1, name="described", purpose="Table 26 has filled reg4 to reg7.")
ADMITTED = REG[3].bits(1, 1, name="admitted", purpose="A reply's connection is still allowed.")
COMMITTED = REG[3].bits(2, 1, name="committed", purpose="The connection has been committed.")
RECHECKED = REG[3].bits(3, 1, name="rechecked", purpose="A doubtful packet is being judged afresh.")
RESOLVED = REG[3].bits(4, 1, name="resolved", purpose="Table 66 has been asked.")
DNATED = REG[3].bits(5, 1, name="dnated", purpose="The packet came through table 25.")
TO_NODE = REG[3].bits(6, 1, name="to_node", purpose="The destination is a node's address.")
ZONE = REG[3].bits(16, 16, name="zone", purpose="The conntrack zone.")

CLIENT = REG[4].bits(name="client", purpose="The address that opened the connection.")
SERVER = REG[5].bits(name="server", purpose="The address that it was opened to.")
SERVER_PORT = REG[6].bits(0, 16, name="server_port", purpose="The port that it was opened to.")
PROTOCOL = REG[6].bits(16, 8, name="protocol", purpose="Its IP protocol.")
CLIENT_VNID = REG[7].bits(0, 24, name="client_vnid", purpose="The client's VNID.")

HOOK_TABLE = REG[13].bits(0, 8, name="hook_table", purpose="The app's table that has the packet.")
SOURCE_HOOKED = REG[13].bits(8, 1, name="source_hooked", purpose="Apps saw it after table 20.")
POLICY_HOOKED = REG[13].bits(9, 1, name="policy_hooked", purpose="Apps saw it after policy.")

CHAIN = REG[9].bits(name="chain", purpose="The policy and side that table 77 asks.")
RULE = REG[10].bits(0, 25, name="rule", purpose="The rule that matched in table 77.")
VERDICT = REG[10].bits(25, 2, name="verdict", purpose="Its action: 1 allow, 2 deny, 3 pass.")
WALK = REG[10].bits(27, 2, name="walk", purpose="Table 76 asks for egress (+1), baselines (+2).")
EGRESS_PASSED = REG[10].bits(29, 1, name="egress_passed", purpose="Admin egress rules were asked.")
INGRESS_PASSED = REG[10].bits(30, 1, name="ingress_passed", purpose="So were admin ingress rules.")
SERVER_VNID = REG[11].bits(0, 24, name="server_vnid", purpose="The server's VNID, or 0.")

VIA_NODE = CT_MARK.bits(0, 1, name="via_node", purpose="Replies must return through tun0.")
VIA_TUNNEL = CT_LABEL.bits(0, 32, name="via_tunnel", purpose="The node that it came from, or 0.")
OPENED_BY = CT_LABEL.bits(32, 24, name="opened_by", purpose="The client's VNID, for replies.")
CARRIED_VNID = PKT_MARK.bits(name="carried_vnid", purpose="The source's VNID, inside conntrack.")

REGISTERS = (
    *(SRC_VNID, DST_VNID, OUT_PORT),
    *(DESCRIBED, ADMITTED, COMMITTED, RECHECKED, RESOLVED, DNATED, TO_NODE, ZONE),
    *(CLIENT, SERVER, SERVER_PORT, PROTOCOL, CLIENT_VNID),
    *(PIECE, HOOK_TABLE, SOURCE_HOOKED, POLICY_HOOKED, LINK_IN, LINK_OUT),
    *(CHAIN, RULE, VERDICT, WALK, EGRESS_PASSED, INGRESS_PASSED, SERVER_VNID),
    *(VIA_NODE, VIA_TUNNEL, OPENED_BY, CARRIED_VNID),
)
