"""The membership of a controller that follows Kubernetes, with its parts put together."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import eventlet

from ryu_apps import settings
from ryu_apps.control.dns_names import DnsNames
from ryu_apps.control.kubernetes.authority import Authority
from ryu_apps.control.kubernetes.election import RECONNECT_SECONDS, Election
from ryu_apps.control.kubernetes.enrolment import node_of_agent
from ryu_apps.control.kubernetes.follower import Follower
from ryu_apps.control.kubernetes.lease import Lease
from ryu_apps.control.kubernetes.recorder import Recorder
from ryu_apps.control.kubernetes.sandboxes import Sandboxes
from ryu_apps.control.kubernetes.watches import Watches
from ryu_apps.control.membership import ControllerStatus, Drive, Membership
from ryu_apps.control.reconciler import Reconcilers
from ryu_apps.control.revision_log import Edit, Revision, RevisionLog
from ryu_apps.control.signal import spawn
from ryu_apps.errors import ConflictError, InvalidError, UnavailableError, UnconfirmedError
from ryu_apps.install import names
from ryu_apps.resources.dns_names import WITH_DNS_NAMES
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.kubernetes.records import record_vnids
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import Change
from ryu_apps.state.store.memory import NoStore
from ryu_apps.tls import is_loopback

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

T = TypeVar("T")

_PATIENCE_SECONDS = 5


class KubernetesMembership(Membership):
    """Where ryushift is installed, the holder of the Lease leads. Elsewhere each is on its own."""

    def __init__(self, server: ApiServer, name: str, host: str, port: int) -> None:
        super().__init__(Reconcilers(RevisionLog(NoStore())), name)
        self.server, self._host, self._revisions = server, host, self.reconcilers.revisions
        self.watches = Watches(server, skip_forbidden=settings.SKIP_UNSUPPORTED.is_on)
        self.follower = Follower(server, self.watches, self._revisions)
        self.sandboxes = Sandboxes(self.watches, self.follower, self.reconcilers)
        self.authority: Authority | None = None
        """Set where nodes can reach us."""
        self.certificates: tuple[str, str, str] | None = None
        """With an authority: the paths of our certificate, our key, and its certificate."""
        address = f"[{host}]:{port}" if is_ipv6(host) else f"{host}:{port}"
        self._lease = Lease(server, name, f"http{'s' * (not is_loopback(host))}://{address}")
        self._election = Election(self._lease, self.watches, self.follower, self.reconcilers)
        self._recorder = Recorder(server, self.follower, self.reconcilers, lambda: self.leads)

    def start(self, dns_names: DnsNames, home: Path) -> None:
        """Returns once the whole cluster has been listed, however long the API server is away."""
        _patiently(self._lease.read)
        began = time.monotonic()
        spawn("discovery", self.watches.discover)
        spawn("foreign discovery", self.watches.discover_foreign)
        if self._lease.exists:
            self.follower.adopt(self._lease.first_network())
            if not is_loopback(self._host):
                self._certify(home)
        self.follower.await_first_list()
        count, seconds = len(self.follower.facts.objects), time.monotonic() - began
        log.info("listed %d objects of %s in %.2f s", count, self.server.url, seconds)
        self._election.before_leading = lambda: self._resolve(dns_names)
        spawn("follower", self.follower.run)
        spawn("election", self._election.run)
        spawn("recorder", self._recorder.record)
        spawn("Event recorder", self._recorder.warn)

    def close(self) -> None:
        self._election.resign()
        super().close()

    @property
    def leads(self) -> bool:
        return not self._lease.exists or self._election.led_since is not None

    @property
    def leader(self) -> str:
        return self._lease.holder if self._lease.exists else self.name

    @property
    def expects_switches(self) -> bool:
        since = self._election.led_since
        return since is not None and time.monotonic() - since > RECONNECT_SECONDS

    @property
    def in_touch(self) -> bool:
        return self.watches.in_touch

    def catch_up(self) -> bool:
        return self.in_touch

    def members(self) -> list[ControllerStatus]:
        [own] = super().members()
        others = [ControllerStatus(self.leader, True, 0)] * (self.leader not in ("", self.name))
        return [ControllerStatus(self.name, self.leads, own.switches), *others]

    def attend(self, channel: DatapathChannel, place: tuple[str, str], drive: Drive) -> None:
        while channel.is_open:
            if self._election.changed.wait_for(lambda: self.leads, _PATIENCE_SECONDS):
                drive()

    def require_agents_welcome(self) -> None:
        if not self.leads:
            raise UnavailableError(f"this controller stands by; the Lease is {self._whose()}")

    def write_vnids(self, edit: Edit, *, dry_run: bool) -> Revision:
        """Make a join or an isolation in the cluster's NetNamespaces, and wait to hear of it."""
        if not any(one.kind == NetNamespace.__name__ for one in self.watches.collections):
            raise ConflictError(f"{self.server.url} serves no NetNamespaces, or cannot be reached")
        planned = self._revisions.write(edit, dry_run=True)
        changes = [one for one in planned.changes if isinstance(one.new, NetNamespace)]

        def is_heard(change: Change) -> bool:
            now = self._revisions.cluster.at(change.key)
            return getattr(now, "netid", None) == getattr(change.new, "netid", None)

        if not dry_run:
            record_vnids(self.server, changes)
            heard = self.follower.settled
            if not heard.wait_for(lambda: all(map(is_heard, changes)), _PATIENCE_SECONDS):
                raise UnconfirmedError("the NetNamespaces are written, but have not come back yet")
        return Revision(self._revisions.revision, changes, planned.notices)

    def certify_agent(self, token: str, request: str) -> str | None:
        """The certificate of the node that an agent's token proves it to be on, if it does."""
        if not self.authority:
            raise ConflictError("this controller is not one that nodes of the cluster can use")
        node = node_of_agent(self.server, self.follower.facts, token)
        return node and self.authority.certify_node(node, request)

    def _certify(self, home: Path) -> None:
        try:
            is_own_address = not ip_address(self._host).is_unspecified
        except ValueError:
            is_own_address = False
        if not is_own_address:
            raise InvalidError("--wsapi-host must be the IP address by which nodes reach us")
        self.authority = _patiently(lambda: Authority(self.server))
        self.certificates = self.authority.certify_controller(self._host, home / "kubernetes")
        self._election.annotations[names.AUTHORITY_ANNOTATION] = self.authority.pem

    def _resolve(self, dns_names: DnsNames) -> None:
        """Learn the addresses of policies' DNS names, which the nodes' flows already have."""
        policies = self._revisions.cluster.find(WITH_DNS_NAMES())
        changes = [Change(policy.key, None, policy) for policy in policies]
        dns_names.complete(Revision(self._revisions.revision, changes), _PATIENCE_SECONDS)

    def _whose(self) -> str:
        return f"held by {self.leader}" if self.leader else "free"


def _patiently(call: Callable[[], T]) -> T:
    """Make a call until the API server answers. Raises InvalidError if it refuses."""
    told = False
    while True:
        try:
            return call()
        except ApiError as error:
            if error.code == 401 or not error.is_passing:
                raise InvalidError(error) from None
            if not told:
                log.warning("waiting: %s", error)
            told = True
            eventlet.sleep(1)
