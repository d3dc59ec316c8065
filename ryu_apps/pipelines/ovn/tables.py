"""br-int's tables, logical stages and registers. Traces and the docs take their words from here."""

from functools import cached_property

from ryu_apps.openflow.fields import CT_MARK, METADATA, REG, TUN_OPTION, XXREG
from ryu_apps.openflow.flow import PIECE, Stage

BRIDGE = "br-int"
TUNNEL_PORT = "genev0"
MTU = 1442

FLOOD_KEY, UNKNOWN_KEY = 0xFFFF, 0xFFFE
FIRST_INGRESS, FIRST_EGRESS = 16, 48


class Table(Stage):
    """The physical tables."""

    ENTRY = 0, "Turn a port, a VLAN or a tunnel's metadata into a datapath and a logical port."
    AFTER_CONNTRACK = 31, "Drop fragments that conntrack released out of turn, and go on."
    REMOTE_OUTPUT = 32, "Tunnel to the nodes that hold the output port."
    LOCAL_OUTPUT = 33, "Take each output port of this node."
    CHECK_LOOPBACK = 34, "Drop what would leave by its own input port, and begin egress."
    SAVE_IN_PORT = 64, "Let the packet leave by the OVS port that it came in by."
    DELIVERY = 65, "Send to an OVS port, or through a patch to another datapath."
    BINDINGS = 66, "Look up a neighbour's MAC, or tell the controller of a new one."


class LogicalStage(Stage):
    @cached_property
    def title(self) -> str:
        return f"{'lr' if isinstance(self, Router) else 'ls'}_{self.name.lower()}"

    @property
    def is_egress(self) -> bool:
        return self >= FIRST_EGRESS


class Switch(LogicalStage):
    IN_PORT_SEC_L2 = 16, "Admit the port's own MAC."
    IN_PORT_SEC_IP = 17, "Admit the port's own IP addresses."
    IN_PORT_SEC_ND = 18, "Admit ARP and neighbour discovery for those addresses."
    IN_PRE_ACL = 19, "Ask for conntrack if the switch has stateful ACLs."
    IN_PRE_LB = 20, "Ask for conntrack if the switch has load balancers."
    IN_PRE_STATEFUL = 21, "Look up the connection."
    IN_ACL = 22, "Judge by `from-lport` ACLs."
    IN_QOS_MARK = 23, "Send back a reply that was turned round to be judged."
    IN_LB = 24, "Choose a load balancer's backend."
    IN_STATEFUL = 25, "Commit the connection, and translate its destination."
    IN_ARP_RSP = 26, "Answer ARP for known addresses."
    IN_DHCP_OPTIONS = 27, "Have the controller answer DHCP."
    IN_DHCP_RESPONSE = 28, "Nothing: the controller sends the answer."
    IN_L2_LKUP = 29, "Find the output port by MAC."
    OUT_PRE_LB = 48, "Ask for conntrack if the switch has load balancers."
    OUT_PRE_ACL = 49, "Ask for conntrack if the switch has stateful ACLs."
    OUT_PRE_STATEFUL = 50, "Look up the connection, and undo a load balancer's translation."
    OUT_LB = 51, "Nothing."
    OUT_ACL = 52, "Judge by `to-lport` ACLs."
    OUT_QOS_MARK = 53, "Send back a reply that was turned round, or deliver a large flood."
    OUT_STATEFUL = 54, "Commit the connection."
    OUT_PORT_SEC_IP = 55, "Pass only the port's own IP addresses."
    OUT_PORT_SEC_L2 = 56, "Pass only the port's own MAC."


class Router(LogicalStage):
    IN_ADMISSION = 16, "Admit frames for the router's MAC, and learn from ARP and ND."
    IN_IP_INPUT = 17, "Answer for the router's own addresses, and check the time to live."
    IN_DEFRAG = 18, "Measure what comes from the physical network."
    IN_UNSNAT = 19, "Hand the controller what is too large, and undo SNAT on replies."
    IN_DNAT = 20, "Translate the destination, or undo that on replies."
    IN_IP_ROUTING = 21, "Choose the output port and the next hop, by longest prefix."
    IN_ARP_RESOLVE = 22, "Find the next hop's MAC."
    IN_GW_REDIRECT = 23, "Nothing."
    IN_ARP_REQUEST = 24, "Have the controller ask for a MAC that is not known."
    OUT_UNDNAT = 48, "Nothing."
    OUT_SNAT = 49, "Translate the source."
    OUT_EGR_LOOP = 50, "Drop what could not be translated."
    OUT_DELIVERY = 51, "Send to the output port."


DATAPATH = METADATA.bits(name="datapath", purpose="The logical datapath's key: Geneve's VNI.")
NEXT_HOP = REG[0].bits(name="next_hop", purpose="A router's next hop; xxreg0 for IPv6.")
OWN_ADDRESS = REG[1].bits(
    name="own_address",
    purpose="The router's address on the way out, or a load balancer's; xxreg1 for IPv6.",
)
BACKEND = REG[2].bits(0, 16, name="backend", purpose="The backend that a load balancer chose.")
NEXT_NODE = REG[7].bits(name="next_node", purpose="The node of `next_port`.")
OVERSIZE = REG[8].bits(16, 1, name="oversize", purpose="It is too large for a logical switch.")
LINK = REG[9].bits(name="link", purpose="Until the next hop is resolved, the key of its switch.")
REMOTE_NODE = REG[9].bits(name="remote_node", purpose="The output port's node, if it is another.")

LOOPBACK = REG[10].bits(0, 1, name="loopback", purpose="It may leave by its input port.")
FROM_TUNNEL = REG[10].bits(1, 1, name="from_tunnel", purpose="It came from another node.")
IN_ROUTER = REG[10].bits(2, 1, name="router", purpose="The datapath is a router.")
TEACHES = REG[10].bits(
    3, 1, name="teaches", purpose="Its port may have addresses that we do not know."
)
TRACKED = REG[10].bits(4, 1, name="tracked", purpose="This pipeline uses conntrack for it.")
STATELESS = REG[10].bits(5, 1, name="stateless", purpose="A stateless ACL allowed it.")
TURNED = REG[10].bits(6, 1, name="turned", purpose="A reply, turned round to be judged.")
TRANSLATED = REG[10].bits(7, 1, name="translated", purpose="Its destination has been translated.")
HAIRPIN = REG[10].bits(8, 1, name="hairpin", purpose="A backend is calling itself.")
ERROR = REG[10].bits(9, 1, name="error", purpose="An ICMP error that the router is to address.")
RESUME = REG[10].bits(10, 6, name="resume", purpose="The table that follows conntrack.")
ZONE = REG[10].bits(16, 16, name="zone", purpose="The conntrack zone in use.")

DNAT_ZONE = REG[11].bits(0, 16, name="dnat_zone", purpose="A gateway's zone for DNAT.")
RESOLVED = REG[11].bits(16, 1, name="resolved", purpose="A router has set `next_port`.")
SNAT_ZONE = REG[12].bits(0, 16, name="snat_zone", purpose="A gateway's zone for SNAT.")
PORT_ZONE = REG[13].bits(
    0, 16, name="port_zone", purpose="The port's zone; in a router, the sender's."
)
OPENS = REG[13].bits(16, 1, name="opens", purpose="Its sender's switch found it to be no reply.")
NEXT_PORT = REG[13].bits(
    17, 15, name="next_port", purpose="The next hop's port, if a router found it on another node."
)
INPORT = REG[14].bits(name="inport", purpose="The logical input port.")
OUTPORT = REG[15].bits(name="outport", purpose="The logical output port; 0xffff floods.")

BALANCED_MARK = CT_MARK.bits(
    0, 1, name="natted", purpose="A load balancer translated the connection."
)
HAIRPIN_MARK = CT_MARK.bits(1, 1, name="hairpin", purpose="It is a backend's call to itself.")
LOOPED_MARK = CT_MARK.bits(2, 1, name="looped", purpose="The chosen backend is the caller.")

TUNNEL_INPORT, TUNNEL_OUTPORT = TUN_OPTION.bits(16, 15), TUN_OPTION.bits(0, 16)
NEXT_HOP6, OWN_ADDRESS6 = (register.whole for register in XXREG)

FLAGS = (
    LOOPBACK,
    FROM_TUNNEL,
    IN_ROUTER,
    TEACHES,
    TRACKED,
    STATELESS,
    TURNED,
    TRANSLATED,
    HAIRPIN,
    ERROR,
)
MARKS = (BALANCED_MARK, HAIRPIN_MARK, LOOPED_MARK)
REGISTERS = (
    *(DATAPATH, NEXT_HOP, OWN_ADDRESS, BACKEND, NEXT_NODE, PIECE, OVERSIZE, LINK, REMOTE_NODE),
    *(*FLAGS, RESUME, ZONE),
    *(DNAT_ZONE, RESOLVED, SNAT_ZONE, PORT_ZONE, OPENS, NEXT_PORT, INPORT, OUTPORT, *MARKS),
)
