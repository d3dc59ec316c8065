"""Joins the two nodes by the direct link alone."""

from ryu.base.app_manager import RyuApp
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, set_ev_cls
from ryu.ofproto import ofproto_v1_3 as ofp
from ryu.ofproto import ofproto_v1_3_parser as parser

S1, S2, S3 = 1, 2, 3
NODE, DIRECT, DETOUR = 1, 2, 3
"""The ports of s1 and s2."""


class Failover(RyuApp):
    OFP_VERSIONS = [ofp.OFP_VERSION]

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def switch_connected(self, event):
        switch = event.msg.datapath
        # The nodes' own bridges connect too, with other ids.
        if switch.id in (S1, S2):
            forward(switch, NODE, parser.OFPActionOutput(DIRECT))
            forward(switch, DIRECT, parser.OFPActionOutput(NODE))
        # Your turn: use the detour, by way of S3, while the direct link is down.


def forward(switch, in_port, action):
    apply = parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, [action])
    match = parser.OFPMatch(in_port=in_port)
    switch.send_msg(parser.OFPFlowMod(switch, match=match, instructions=[apply]))
