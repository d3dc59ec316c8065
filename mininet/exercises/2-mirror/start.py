"""Copies what the tenant `red` receives to the pod `monitor/tap`, on that pod's node."""

from ryu.base import app_manager
from ryu.controller.handler import set_ev_cls

from ryu_apps import apps

TABLE = 210
TENANT, TAP = "red", ("monitor", "tap")


class Mirror(app_manager.RyuApp):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        # TODO: hook TABLE in at the point where the receiver's VNID is known.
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
        # TODO: send a flow-mod that deletes the flows of TABLE, with any out_port and out_group.

    def mirror(self, datapath, vnid, port):
        """Add the flow that copies a VNID's packets to a port."""
        # TODO: match reg1, apply an output action, and go to the table apps.CARRY_ON.
