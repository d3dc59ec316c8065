"""`ryushift node run`: keeps the machine as the cluster has it, through restarts of either."""

from __future__ import annotations

import logging
import threading
from typing import NoReturn

from ryu_apps.api.client import Client
from ryu_apps.errors import NotFoundError, RyushiftError
from ryu_apps.node.bridges import BR_INT
from ryu_apps.node.daemons import NodeDaemons
from ryu_apps.node.host import bandwidth, service
from ryu_apps.node.host.record import NodeRecord, folder
from ryu_apps.node.host.switch import HostSwitch
from ryu_apps.node.informer import DISCONNECTED, Informer
from ryu_apps.node.nameserver import NameServer
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.resources import links
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.supervisor import failing, start_thread

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
"""How often it looks for a new `ovs-vswitchd`, and tries again what failed."""


class NodeReconciler:
    def __init__(self, record: NodeRecord) -> None:
        self._record, self._switch = record, HostSwitch(record.fabric)
        self._api = Client(record.url, record.token, timeout=10)
        self._informer = Informer(self._api)
        self._names = NameServer(self._informer.cluster, self._informer.lock)
        self._daemons: NodeDaemons | None = None
        self._news, self._informed = threading.Event(), threading.Event()

    def run(self) -> NoReturn:
        start_thread("informer", self._follow)
        told = None
        while True:
            self._news.clear()
            if (trouble := self._trouble()) != told:
                log.warning("%s", trouble or f"{self._record.fabric.node} works")
                service.report(told := trouble)
            self._news.wait(_LOOK_SECONDS)

    def _follow(self) -> None:
        for revision in self._informer.revisions():
            if revision != DISCONNECTED:
                self._informed.set()
                self._news.set()

    def _trouble(self) -> str:
        try:
            while not self._informed.wait(_LOOK_SECONDS):
                self._api.get("/healthz")  # says why not, which the informer does not
            agent = self._match_cluster().agent
        except (RyushiftError, OSError) as error:
            return str(error)
        if failing:
            return "; ".join(failing.values())
        while not (agent.failure or agent.synced.wait(_LOOK_SECONDS)):
            pass
        return agent.failure

    def _match_cluster(self) -> NodeDaemons:
        name, switch = self._record.fabric.node, self._switch
        with self._informer.lock:
            view = self._informer.cluster
            node, cluster = view.get(HostSubnet, name), cluster_network(view)
            has_br_int = name in PIPELINES[BR_INT].nodes(view)
        if not node or node.host_ip != switch.fabric.address:
            raise NotFoundError(
                f"the cluster has no node {name} at {switch.fabric.address}; join again, or leave"
            )
        if switch.keep_up(node, cluster):
            # An earlier run's br-int is ours to keep up to date, or to remove.
            switch.br_int.require(BR_INT in switch.bridges())
        switch.br_int.require(has_br_int)
        daemons = self._daemons = self._daemons or NodeDaemons(switch, self._api, folder())
        daemons.serve_names(self._names, node.gateway)
        if self._record.runs_servers:
            daemons.take_servers()
        bandwidth.follow(switch, self._limits_of)
        return daemons

    def _limits_of(self, name: str) -> links.Bandwidth | None:
        namespace, _, short = name.partition("/")
        with self._informer.lock:
            pod = self._informer.cluster.get(Pod, short, namespace)
        return links.bandwidth(pod) if pod else None
