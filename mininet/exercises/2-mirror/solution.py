"""Copies what the tenant `red` receives to the pod `monitor/tap`, on that pod's node."""

from ryu.base import app_manager
from ryu.controller.handler import set_ev_cls

from ryu_apps import apps

TABLE = 210
TENANT, TAP = "red", ("monitor", "tap")


class Mirror(app_manager.RyuApp):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        apps.hook(self, apps.AFTER_POLICY, TABLE)
        self.mirrored = None  # the VNID, and the tap's node and port

    @set_ev_cls([apps.EventPod, apps.EventTenant, apps.EventNodeReady])
    def changed(self, event):
        tap, vnid = apps.pod(*TAP), apps.vnid_of(TENANT)
        wanted = (vnid, tap.node, tap.port) if tap and tap.port and vnid is not None else None
        if wanted != self.mirrored or isinstance(event, apps.EventNodeReady):
            self.mirrored = wanted
            for node, datapath in apps.datapaths().items():
                self.clear(datapath)
                if wanted and node == tap.node:
                    self.mirror(datapath, vnid, tap.port)

    def clear(self, datapath):
        """Delete the copying flow. The next pod to get the tap's port number must get no copies."""
        ofproto = datapath.ofproto
        deletion = datapath.ofproto_parser.OFPFlowMod(
            datapath,
            table_id=TABLE,
            command=ofproto.OFPFC_DELETE,
            out_port=ofproto.OFPP_ANY,
            out_group=ofproto.OFPG_ANY,
        )
        datapath.send_msg(deletion)

    def mirror(self, datapath, vnid, port):
        """Add the flow that copies a VNID's packets to a port."""
        parser = datapath.ofproto_parser
        copy = parser.OFPInstructionActions(
            datapath.ofproto.OFPIT_APPLY_ACTIONS, [parser.OFPActionOutput(port)]
        )
        flow = parser.OFPFlowMod(
            datapath,
            table_id=TABLE,
            priority=10,
            match=parser.OFPMatch(reg1=vnid),
            instructions=[copy, parser.OFPInstructionGotoTable(apps.CARRY_ON)],
        )
        datapath.send_msg(flow)
