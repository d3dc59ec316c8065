"""Holds the tenant `noisy` to 100 packets a second on each node."""

from ryu.base import app_manager
from ryu.controller.handler import set_ev_cls

from ryu_apps import apps

TABLE, METER = 220, 1
TENANT, PACKETS_PER_SECOND = "noisy", 100


class RateLimit(app_manager.RyuApp):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        apps.hook(self, apps.AFTER_SOURCE, TABLE)

    @set_ev_cls(apps.EventNodeReady)
    def node_ready(self, event):
        self.limit(event.datapath)

    @set_ev_cls(apps.EventTenant)
    def tenant_changed(self, event):
        if (event.new or event.old).namespace == TENANT:
            for datapath in apps.datapaths().values():
                self.limit(datapath)

    def limit(self, datapath):
        parser, ofproto = datapath.ofproto_parser, datapath.ofproto
        # Deleting a meter deletes the flows that use it, so this starts from nothing.
        datapath.send_msg(parser.OFPMeterMod(datapath, ofproto.OFPMC_DELETE, meter_id=METER))
        if (vnid := apps.vnid_of(TENANT)) is None:
            return
        self.logger.info("limiting VNID %d on %s", vnid, apps.node_of(datapath))
        # TODO: add a meter that counts packets (OFPMF_PKTPS) and has a drop band.
        # TODO: add a flow that meters the VNID's IPv4, and goes to the table apps.CARRY_ON.
