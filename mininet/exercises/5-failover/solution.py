"""Joins the two nodes by the direct link, or by the detour while that is down."""

from ryu.base.app_manager import RyuApp
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, set_ev_cls
from ryu.ofproto import ofproto_v1_3 as ofp
from ryu.ofproto import ofproto_v1_3_parser as parser

S1, S2, S3 = 1, 2, 3
NODE, DIRECT, DETOUR = 1, 2, 3
"""The ports of s1 and s2."""
WAY_OUT = 1
"""A group's id."""


class Failover(RyuApp):
    OFP_VERSIONS = [ofp.OFP_VERSION]

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def switch_connected(self, event):
        switch = event.msg.datapath
        # The nodes' own bridges connect too, with other ids.
        if switch.id in (S1, S2):
            add_way_out(switch)
            forward(switch, NODE, parser.OFPActionGroup(WAY_OUT))
            forward(switch, DIRECT, parser.OFPActionOutput(NODE))
            forward(switch, DETOUR, parser.OFPActionOutput(NODE))
        elif switch.id == S3:
            forward(switch, 1, parser.OFPActionOutput(2))
            forward(switch, 2, parser.OFPActionOutput(1))


def add_way_out(switch):
    buckets = [
        parser.OFPBucket(watch_port=port, actions=[parser.OFPActionOutput(port)])
        for port in (DIRECT, DETOUR)
    ]
    # After a restart of the controller the switch still has the group, and would refuse another.
    switch.send_msg(parser.OFPGroupMod(switch, ofp.OFPGC_DELETE, group_id=WAY_OUT))
    switch.send_msg(parser.OFPGroupMod(switch, ofp.OFPGC_ADD, ofp.OFPGT_FF, WAY_OUT, buckets))


def forward(switch, in_port, action):
    apply = parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, [action])
    match = parser.OFPMatch(in_port=in_port)
    switch.send_msg(parser.OFPFlowMod(switch, match=match, instructions=[apply]))
