"""A packet-in app in the Ryu book's idiom, which knows nothing of ryushift."""

from ryu.base import app_manager
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from ryu.lib.packet import packet, udp


class Textbook(app_manager.RyuApp):
    OFP_VERSIONS = [4]

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def features(self, event):
        datapath = event.msg.datapath
        parser, ofproto = datapath.ofproto_parser, datapath.ofproto
        to_us = [parser.OFPActionOutput(ofproto.OFPP_CONTROLLER, 128)]
        datapath.send_msg(
            parser.OFPFlowMod(
                datapath,
                cookie=0xBEEF,
                priority=60000,
                match=parser.OFPMatch(eth_type=0x800, ip_proto=17, udp_dst=7777),
                instructions=[parser.OFPInstructionActions(ofproto.OFPIT_APPLY_ACTIONS, to_us)],
            )
        )

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    def packet_in(self, event):
        message = event.msg
        if datagram := packet.Packet(message.data).get_protocol(udp.udp):
            facts = message.cookie, message.table_id, message.match["in_port"], datagram.dst_port
            self.logger.info("textbook: cookie %x, table %d, in by %d, to %d", *facts)
            parser = message.datapath.ofproto_parser
            message.datapath.send_msg(parser.OFPFlowStatsRequest(message.datapath))

    @set_ev_cls(ofp_event.EventOFPFlowStatsReply, MAIN_DISPATCHER)
    def statistics(self, event):
        if any(flow.cookie == 0xBEEF for flow in event.msg.body):
            self.logger.info("textbook: statistics")

    @set_ev_cls(ofp_event.EventOFPErrorMsg, MAIN_DISPATCHER)
    def error(self, event):
        self.logger.info("textbook: error %d.%d", event.msg.type, event.msg.code)
