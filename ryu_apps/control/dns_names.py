"""Keeps the addresses of policies' DNS names up to date."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from ipaddress import IPv4Address
from typing import NamedTuple

import dns.exception
import dns.resolver
import eventlet
from dns.nameserver import Do53Nameserver
from eventlet.semaphore import Semaphore
from msgspec.structs import replace

from ryu_apps import settings
from ryu_apps.control.revision_log import Revision, RevisionLog
from ryu_apps.control.signal import Signal, spawn
from ryu_apps.errors import InvalidError, RyushiftError, UnavailableError
from ryu_apps.intent.destinations import NamingPolicy
from ryu_apps.intent.firewalls import UNANSWERED, dns_names, unanswered_names
from ryu_apps.resources.dns_names import WITH_DNS_NAMES
from ryu_apps.resources.external_hosts import HOSTS_NAMED, ExternalHost
from ryu_apps.sources.admission.write import some
from ryu_apps.state.cluster import Change, Delta, Draft
from ryu_apps.state.resource import Key

log = logging.getLogger(__name__)

MIN_TTL, MAX_TTL = 1, 1800
RETRY_SECONDS = 5
"""After a failure, and for a name that has no address."""
_QUERY_SECONDS = 4
_CONCURRENT_QUERIES = 128


class Answer(NamedTuple):
    addresses: tuple[str, ...]
    ttl: float


Resolve = Callable[[str], Answer]
"""Raises UnavailableError when nothing can be learned."""


def configured_resolver() -> Resolve:
    """Asks the servers in `RYUSHIFT_DNS`, or else the machine's own."""
    listed = settings.DNS.text
    return partial(_resolve, [_server(text.strip()) for text in listed.split(",") if text])


def _server(text: str) -> Do53Nameserver:
    address, _, port = text.partition(":")
    try:
        server = Do53Nameserver(str(IPv4Address(address)), int(port or 53))
    except ValueError:
        server = None
    if server is None or not 0 < server.port < 1 << 16:
        raise InvalidError(f"RYUSHIFT_DNS: {text!r} is not an IPv4 ADDRESS or ADDRESS:PORT")
    return server


def _resolve(servers: Sequence[Do53Nameserver], name: str) -> Answer:
    try:
        resolver = dns.resolver.Resolver(configure=not servers)
        if servers:
            resolver.nameservers = servers
        answer = resolver.resolve(name, "A", search=False, lifetime=_QUERY_SECONDS)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return Answer((), RETRY_SECONDS)
    except (dns.exception.DNSException, OSError) as error:
        raise UnavailableError(str(error)) from error
    addresses = tuple(sorted(record.to_text() for record in answer))
    return Answer(addresses, answer.chaining_result.minimum_ttl)


@dataclass
class _Name:
    users: set[Key] = field(default_factory=set)
    addresses: tuple[str, ...] | None = None
    """None until DNS has first answered."""
    failing: bool = False
    changed: Signal = field(default_factory=Signal)


class DnsNames:
    """Resolves each name as soon as a policy has it, and again whenever its TTL runs out.

    Names are asked side by side, so that one which times out keeps no Deny rule open. While a
    name cannot be resolved, its last addresses stand.
    """

    def __init__(self, revisions: RevisionLog, resolve: Resolve) -> None:
        self._revisions, self._resolve = revisions, resolve
        self._names: dict[str, _Name] = {}
        self._unrecorded: set[Key] = set()
        self._queries = Semaphore(_CONCURRENT_QUERIES)
        self._woken = Signal()
        policies = revisions.cluster.find(WITH_DNS_NAMES())
        self._notice([Change(policy.key, None, policy) for policy in policies], {})
        revisions.listeners.append(self._notice)

    def complete(self, revision: Revision, timeout: float) -> Revision:
        """Wait for the first answer about each name that a revision has no addresses for.

        Returns it with the number of the revision that holds them, and a notice of those that stay
        unknown.
        """
        policies = [new for _, _, new in revision.changes if isinstance(new, NamingPolicy)]
        if not (
            asked := {
                text for one in policies for text in unanswered_names(self._revisions.cluster, one)
            }
        ):
            return revision

        def answered(text: str) -> bool:
            name = self._names.get(text)
            return not name or name.failing or name.addresses is not None

        self._woken.wait_for(lambda: all(map(answered, asked)), timeout)
        keys, notices = {policy.key for policy in policies}, [*revision.notices]
        if any(name.addresses is not None for name in map(self._names.get, asked) if name):
            recorded = self._revisions.write(partial(self._write_addresses, keys))
            revision = revision._replace(number=recorded.number)
        now = map(self._revisions.cluster.at, keys)
        if unknown := sorted(
            {text for policy in now for text in unanswered_names(self._revisions.cluster, policy)}
        ):
            notices.append(UNANSWERED + some(unknown))
        return revision._replace(notices=notices)

    def watch(self, leads: Callable[[], bool]) -> None:
        """Controllers may get different answers, so only the one that `leads` records them."""
        while True:
            if not self._woken.wait_for(lambda: self._unrecorded and leads(), MIN_TTL):
                self._unrecorded = set(filter(self._revisions.cluster.at, self._unrecorded))
                continue
            keys, self._unrecorded = self._unrecorded, set()
            try:
                self._revisions.write(partial(self._write_addresses, keys))
            except RyushiftError as error:
                log.error("cannot record the addresses of DNS names: %s", error)
                self._unrecorded |= keys
                eventlet.sleep(RETRY_SECONDS)

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        for key, old, new in changes:
            if isinstance(old, ExternalHost):
                for text in old.name, *old.spec.dns_names:
                    if name := self._names.get(text):
                        name.changed.notify()
            if not isinstance(old or new, NamingPolicy):
                continue
            before, after = dns_names(old), dns_names(new)
            for text in after:
                if text not in self._names:
                    self._names[text] = _Name()
                    spawn("resolver", partial(self._follow, text, self._names[text]), text)
                self._names[text].users.add(key)
            for text in before - after:
                self._names[text].users.remove(key)
                if not self._names[text].users:
                    self._names.pop(text).changed.notify()
            if before or after:
                self._unrecorded.add(key)
                self._woken.notify()

    def _follow(self, text: str, name: _Name) -> None:
        """A green thread for each name, for as long as a policy has it."""
        is_host = partial(self._revisions.cluster.count, HOSTS_NAMED(text))
        while name.users:
            if is_host():
                name.changed.wait_for(lambda: not name.users or not is_host())
            else:
                name.changed.wait_for(lambda: not name.users, self._refresh(text, name))

    def _refresh(self, text: str, name: _Name) -> float:
        """Returns the seconds until it should be asked again."""
        try:
            with self._queries:
                answer = self._resolve(text)
        except UnavailableError as error:
            if not name.failing:
                log.warning("cannot resolve %s for a policy: %s", text, error)
            name.failing = True
            self._woken.notify()
            return RETRY_SECONDS
        name.failing = False
        if name.addresses != answer.addresses:
            name.addresses = answer.addresses
            self._unrecorded |= name.users
            self._woken.notify()
        return min(max(answer.ttl, MIN_TTL), MAX_TTL)

    def _write_addresses(self, keys: set[Key], draft: Draft) -> None:
        for key in sorted(keys):
            if isinstance(policy := draft.at(key), NamingPolicy):
                addresses = {}
                for text in sorted(dns_names(policy)):
                    fresh = self._names[text].addresses
                    known = policy.status.addresses.get(text) if fresh is None else fresh
                    if known is not None:
                        addresses[text] = known
                draft.put(replace(policy, status=replace(policy.status, addresses=addresses)))
