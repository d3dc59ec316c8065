"""`ryushift node agent`: keeps a Kubernetes node's switch, nftables and sandboxes in order."""

from __future__ import annotations

import logging
import os
import threading
import time
from pathlib import Path
from typing import NoReturn

from ryu_apps.errors import RyushiftError, UnavailableError
from ryu_apps.node.agent import Agent
from ryu_apps.node.bridges import KERNEL
from ryu_apps.node.cni import installation, ovsdb
from ryu_apps.node.cni.folders import Folders, occupy
from ryu_apps.node.cni.ipam import Ipam
from ryu_apps.node.cni.leader import LeaderClient
from ryu_apps.node.cni.membership import Assignment, Membership
from ryu_apps.node.cni.ports import PodNetwork
from ryu_apps.node.cni.sandboxes import Sandboxes
from ryu_apps.node.cni.server import PluginServer
from ryu_apps.node.host import survey
from ryu_apps.node.host.record import write_whole
from ryu_apps.node.host.switch import HostSwitch
from ryu_apps.node.vswitchd import Vswitchd
from ryu_apps.sources.kubernetes.server import ApiServer
from ryu_apps.supervisor import failing, start_thread

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
"""How often it looks for a new `ovs-vswitchd` and for lost sandboxes, and retries what failed."""
_TAKEOVER_SECONDS = 5


class KubernetesNode:
    """All that it makes stays when it ends, so traffic flows while no agent runs."""

    def __init__(self, name: str, server: ApiServer, folders: Folders, token_file: Path) -> None:
        survey.require_programs()
        occupy(folders.state, "agent")
        occupy(folders.run, "agent")
        os.environ["OVS_RUNDIR"] = str(folders.open_vswitch)
        self._name, self._folders, self._news = name, folders, threading.Event()
        self._api = api = LeaderClient()
        self._daemon = Vswitchd(KERNEL, folders.open_vswitch)
        ipam = Ipam(folders.state / "sandboxes.json")
        self._sandboxes = Sandboxes(name, ipam, self._daemon, api)
        self._membership = Membership(
            name, server, api, self._sandboxes, folders.state, token_file, self._news
        )
        self._netfilter: Agent | None = None
        self._switch: HostSwitch | None = None
        self._is_announced = False

    def run(self, trouble_file: Path | None) -> NoReturn:
        installation.install_plugin(self._folders)
        start_thread("plugin", PluginServer(self._folders.socket, self._sandboxes).serve_forever)
        start_thread("lease", self._membership.lease.run)
        start_thread("membership", self._membership.run)
        told = None
        while True:
            self._news.clear()
            if (trouble := self._trouble()) != told:
                log.warning("%s", trouble or f"{self._name} works")
                self._sandboxes.trouble = told = trouble
                if trouble_file:
                    write_whole(trouble_file, trouble.encode())
            self._news.wait(_LOOK_SECONDS)

    def _trouble(self) -> str:
        try:
            if assignment := self._membership.assignment:
                self._keep_switch(assignment)
            self._sandboxes.collect()
            if trouble := "; ".join(failing.values()) or self._membership.trouble:
                return trouble
            if not self._netfilter or not self._netfilter.synced.wait(_LOOK_SECONDS):
                failure = self._netfilter and self._netfilter.failure
                return failure or "waiting for the node's nftables rules"
            if not self._is_announced:
                installation.install_configuration(self._folders)
                self._is_announced = True
        except (RyushiftError, OSError) as error:
            return str(error)
        return self._netfilter.failure

    def _keep_switch(self, assignment: Assignment) -> None:
        node, cluster, switch = assignment.node, assignment.cluster, self._switch
        if not self._daemon.running:
            raise UnavailableError("ovs-vswitchd is not running; see the ryushift-switch pod")
        # Until all of this has worked, the next look starts afresh.
        self._switch, controllers = None, (assignment.target,)
        if not switch or switch.fabric.address != node.host_ip:
            survey.check_ranges(cluster)
            switch = survey.switch_of(self._name, node.host_ip, self._datapath(), controllers)
        elif switch.fabric.controllers != controllers:
            # In one transaction, since OVS clears a bridge that is left with no controller.
            switch.fabric = switch.fabric._replace(controllers=controllers)
            switch.configure(switch.creation(cluster.vxlan_port))
        self._sandboxes.use(PodNetwork(switch, node, cluster), is_new=switch.keep_up(node, cluster))
        self._switch = switch
        if self._sandboxes.added.is_set():
            self._sandboxes.added.clear()
            switch.deepen_queues()
        if not self._netfilter:
            self._netfilter = Agent(self._api, self._name, self._daemon.hasten_reconnection)
            start_thread("agent", self._keep_netfilter, self._name)

    def _datapath(self) -> str:
        """That of the bridges that exist, or else the best that the switch offers."""
        folder = self._folders.open_vswitch
        offered = ovsdb.column(folder, "Bridge", "datapath_type")
        if not (offered := offered or ovsdb.column(folder, "Open_vSwitch", "datapath_types")):
            raise UnavailableError("Open vSwitch is starting")
        return KERNEL if KERNEL in offered else survey.DATAPATHS["userspace"]

    def _keep_netfilter(self) -> None:
        while self._netfilter:
            self._netfilter.run()  # until another agent has claimed the node, which is ours
            time.sleep(_TAKEOVER_SECONDS)
