"""The logical stages of OVN's releases from 22.03 on: their order, and what each is for."""

from __future__ import annotations

from ryu_apps.analysis.explain.lflows import stem_of

Pipelines = dict[str, list[str]]
"""The stages in order, by the prefix of their names."""

_22_03 = {
    "ls_in": """port_sec_l2 port_sec_ip port_sec_nd lookup_fdb put_fdb pre_acl pre_lb pre_stateful
        acl_hint acl qos_mark qos_meter lb acl_after_lb stateful pre_hairpin nat_hairpin hairpin
        arp_rsp dhcp_options dhcp_response dns_lookup dns_response external_port l2_lkup
        l2_unknown""",
    "ls_out": """pre_lb pre_acl pre_stateful acl_hint acl qos_mark qos_meter stateful port_sec_ip
        port_sec_l2""",
    "lr_in": """admission lookup_neighbor learn_neighbor ip_input unsnat defrag dnat ecmp_stateful
        nd_ra_options nd_ra_response ip_routing_pre ip_routing ip_routing_ecmp policy policy_ecmp
        arp_resolve chk_pkt_len larger_pkts gw_redirect arp_request""",
    "lr_out": "chk_dnat_local undnat post_undnat snat post_snat egr_loop delivery",
}

# What each release has in place of a run of stages of the one before it.
_CHANGES = {
    "22.03": (),
    "22.12": (
        ("ls_in", "port_sec_l2 port_sec_ip port_sec_nd", "check_port_sec apply_port_sec"),
        ("ls_in", "lb", "lb_aff_check lb lb_aff_learn"),
        ("ls_out", "port_sec_ip port_sec_l2", "check_port_sec apply_port_sec"),
        ("lr_in", "dnat", "lb_aff_check dnat lb_aff_learn"),
    ),
    "23.03": (
        ("ls_in", "acl_after_lb stateful pre_hairpin", "pre_hairpin"),
        ("ls_in", "hairpin", "hairpin acl_after_lb stateful"),
        ("ls_out", "pre_lb pre_acl", "pre_acl pre_lb"),
    ),
    "24.03": (
        ("ls_in", "acl", "acl_eval acl_action"),
        ("ls_in", "acl_after_lb", "acl_after_lb_eval acl_after_lb_action"),
        ("ls_out", "acl", "acl_eval acl_action"),
    ),
    "24.09": (
        ("ls_in", "acl_action qos_mark qos_meter", "acl_sample acl_action qos"),
        ("ls_in", "acl_after_lb_action", "acl_after_lb_sample acl_after_lb_action"),
        ("ls_out", "acl_action qos_mark qos_meter", "acl_sample acl_action qos"),
        ("lr_in", "unsnat", "dhcp_relay_req unsnat"),
        ("lr_in", "arp_resolve", "dhcp_relay_resp_chk dhcp_relay_resp arp_resolve"),
    ),
    "25.03": (
        ("ls_out", "pre_acl", "lookup_fdb put_fdb pre_acl"),
        ("lr_in", "unsnat", "unsnat post_unsnat"),
    ),
    "25.09": (
        ("ls_in", "lookup_fdb", "mirror lookup_fdb"),
        ("ls_in", "qos", "qos ct_extract"),
        ("ls_out", "qos", "mirror qos"),
        ("lr_in", "defrag", "defrag ct_extract"),
        ("lr_in", "arp_request", "network_id arp_request"),
    ),
}


def _releases() -> dict[str, Pipelines]:
    stages = {prefix: f" {' '.join(text.split())} " for prefix, text in _22_03.items()}
    releases = {}
    for release, changes in _CHANGES.items():
        for prefix, old, new in changes:
            stages[prefix] = stages[prefix].replace(f" {old} ", f" {new} ")
        releases[release] = {prefix: text.split() for prefix, text in stages.items()}
    return releases


RELEASES = _releases()


def orders(release: str, prefix: str) -> list[list[str]]:
    """A pipeline's stages. Updates of old releases swap the first two of a switch's egress."""
    first, second, *rest = stages = RELEASES[release][prefix]
    return [stages, [second, first, *rest]] if first == "pre_lb" else [stages]


_PURPOSES = {
    "port_sec_l2": "Pass only the port's own MAC.",
    "port_sec_ip": "Pass only the port's own IP addresses.",
    "port_sec_nd": "Pass ARP and neighbour discovery only for the port's own addresses.",
    "check_port_sec": "Check the packet's addresses against the port's.",
    "apply_port_sec": "Drop what failed port security.",
    "mirror": "Copy the packet to a mirror's port.",
    "lookup_fdb": "See whether the source MAC has been learned on this port.",
    "put_fdb": "Learn the source MAC.",
    "pre_acl": "Ask for conntrack if the switch has stateful ACLs.",
    "pre_lb": "Ask for conntrack if the switch has load balancers.",
    "pre_stateful": "Look up the connection.",
    "acl_hint": "Note which verdicts of an ACL suit the connection's state.",
    "acl": "Judge by {direction} ACLs.",
    "acl_eval": "Judge by {direction} ACLs, and note the verdict.",
    "acl_sample": "Sample what the ACLs judged.",
    "acl_action": "Carry out the ACLs' verdict, or try their next tier.",
    "acl_after_lb": "Judge by the ACLs that apply after load balancing.",
    "acl_after_lb_eval": "Judge by the ACLs that apply after load balancing, and note the verdict.",
    "acl_after_lb_sample": "Sample what those ACLs judged.",
    "acl_after_lb_action": "Carry out those ACLs' verdict, or try their next tier.",
    "qos_mark": "Set the DSCP that a QoS rule gives.",
    "qos_meter": "Limit the rate as a QoS rule says.",
    "qos": "Mark the packet and limit its rate, as QoS rules say.",
    "ct_extract": "Note the connection's protocol and port, for load balancers.",
    "lb_aff_check": "See whether the client is tied to a backend.",
    "lb": "Choose a load balancer's backend.",
    "lb_aff_learn": "Tie the client to the chosen backend.",
    "pre_hairpin": "See whether a backend is calling itself through a load balancer.",
    "nat_hairpin": "Translate the source of such a call.",
    "hairpin": "Send such a call back to its port.",
    "stateful": "Commit the connection.",
    "arp_rsp": "Answer ARP and neighbour discovery for known addresses.",
    "dhcp_options": "Have the controller make a DHCP answer.",
    "dhcp_response": "Send the DHCP answer back to the port.",
    "dns_lookup": "Have the controller look up a DNS name.",
    "dns_response": "Send the DNS answer back to the port.",
    "external_port": "Leave an external port's requests to the node that serves it.",
    "l2_lkup": "Find the output port by MAC.",
    "l2_unknown": "Send what has an unknown MAC to the ports that take it, or drop it.",
    "admission": "Admit frames for the router's MAC.",
    "lookup_neighbor": "See whether the sender of ARP or ND is already known.",
    "learn_neighbor": "Learn the sender's MAC.",
    "ip_input": "Answer for the router's own addresses, and drop what must not be routed.",
    "dhcp_relay_req": "Relay a DHCP request.",
    "unsnat": "Undo SNAT on replies.",
    "post_unsnat": "Note the connection's state in the SNAT zone.",
    "defrag": "Look up the connection, for load balancers.",
    "dnat": "Translate the destination, for NAT rules and load balancers.",
    "ecmp_stateful": "Note the way by which a connection came, for its replies.",
    "nd_ra_options": "Have the controller make a router advertisement.",
    "nd_ra_response": "Send the router advertisement.",
    "ip_routing_pre": "Choose the routing table.",
    "ip_routing": "Choose the output port and the next hop, by longest prefix.",
    "ip_routing_ecmp": "Take one of a route's equal paths.",
    "policy": "Allow, drop or reroute, by the router's policies.",
    "policy_ecmp": "Take one of a policy's equal paths.",
    "dhcp_relay_resp_chk": "Check a DHCP server's answer.",
    "dhcp_relay_resp": "Relay that answer.",
    "arp_resolve": "Find the next hop's MAC.",
    "chk_pkt_len": "Compare the packet's size with the gateway's MTU.",
    "larger_pkts": "Answer a packet that is too large with ICMP.",
    "gw_redirect": "Send to the gateway's node what only it can handle.",
    "network_id": "Note which of the port's networks holds the next hop.",
    "arp_request": "Have the controller ask for a MAC that is not known.",
    "chk_dnat_local": "See whether the destination is a NAT address of this node.",
    "undnat": "Undo DNAT on replies.",
    "post_undnat": "Commit or look up the connection, ahead of SNAT.",
    "snat": "Translate the source.",
    "post_snat": "Finish conntrack's work after SNAT.",
    "egr_loop": "Loop back what is for one of the router's own NAT addresses.",
    "delivery": "Send to the output port.",
}


def purpose(stage: str) -> str:
    """Empty for a stage that only a list of logical flows has named."""
    return _PURPOSES.get(stem_of(stage), "").format(direction=f"`{direction(stage)}`")


def direction(stage: str) -> str:
    """Of the ACLs that a stage applies."""
    return "to-lport" if stage.startswith("ls_out") else "from-lport"
