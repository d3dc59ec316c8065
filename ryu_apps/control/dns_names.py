"""Keeping the addresses of EgressNetworkPolicies' DNS names up to date."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from ipaddress import IPv4Address
from typing import NamedTuple

import dns.exception
import dns.resolver
import eventlet
from dns.nameserver import Do53Nameserver
from msgspec.structs import replace

from ryu_apps.control.ledger import Ledger
from ryu_apps.control.signal import Signal
from ryu_apps.errors import InvalidError, RyushiftError, UnavailableError
from ryu_apps.model.cluster import Change, Delta, Draft
from ryu_apps.model.egress import EgressNetworkPolicy, EgressNetworkPolicyStatus
from ryu_apps.model.nodes import HOSTS_NAMED, ExternalHost
from ryu_apps.model.resource import Key, every

log = logging.getLogger(__name__)

MIN_TTL, MAX_TTL = 1, 1800
RETRY_SECONDS = 5
"""After a failure, and for a name that has no address."""
_QUERY_SECONDS = 4
_CONCURRENT_QUERIES = 64


class Answer(NamedTuple):
    addresses: tuple[str, ...]
    ttl: float


Resolve = Callable[[str], Answer]
"""Raises UnavailableError when nothing can be learned."""


def configured_resolver() -> Resolve:
    """Asks the servers in `RYUSHIFT_DNS`, or else the machine's own."""
    listed = os.environ.get("RYUSHIFT_DNS", "")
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


class DnsNames:
    """Resolves each name as soon as a policy has it, and again whenever its TTL runs out.

    Names are asked side by side, so that one which times out keeps no Deny rule open. While a
    name cannot be resolved, its last addresses stand.
    """

    def __init__(self, ledger: Ledger, resolve: Resolve) -> None:
        self._ledger, self._resolve = ledger, resolve
        self._users: dict[str, set[Key]] = {}
        self._known: dict[str, tuple[str, ...]] = {}
        self._due: dict[str, float] = {}
        self._failing: set[str] = set()
        self._unrecorded: set[Key] = set()
        self._queries = eventlet.GreenPool(_CONCURRENT_QUERIES)
        self._stirred = False
        self._woken = Signal()
        policies = ledger.cluster.find(every(EgressNetworkPolicy))
        self._notice([Change(policy.key, None, policy) for policy in policies], {})
        ledger.listeners.append(self._notice)

    def watch(self) -> None:
        while True:
            self._stirred = False
            now = time.monotonic()
            for name in [name for name, due in self._due.items() if due <= now]:
                if self._queries.free():
                    self._due[name] = math.inf
                    self._queries.spawn(self._refresh, name).link(lambda _: self._wake())
            self._record()
            due = min(self._due.values(), default=math.inf) if self._queries.free() else math.inf
            self._woken.wait_for(lambda: self._stirred, min(due - now, RETRY_SECONDS))

    def _wake(self) -> None:
        self._stirred = True
        self._woken.notify()

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        for key, old, new in changes:
            if isinstance(old, ExternalHost):
                self._ask_now(self._users.keys() & {old.name, *old.spec.dns_names})
            elif isinstance(old or new, EgressNetworkPolicy):
                before, after = _names(old), _names(new)
                self._ask_now(after - self._users.keys())
                for name in after:
                    self._users.setdefault(name, set()).add(key)
                for name in before - after:
                    self._release(name, key)
                self._unrecorded.add(key)
                self._wake()

    def _ask_now(self, names: Iterable[str]) -> None:
        self._due.update(dict.fromkeys(names, 0))
        self._wake()

    def _release(self, name: str, policy: Key) -> None:
        self._users[name].remove(policy)
        if not self._users[name]:
            del self._users[name], self._due[name]
            self._known.pop(name, None)
            self._failing.discard(name)

    def _refresh(self, name: str) -> None:
        if self._ledger.cluster.count(HOSTS_NAMED(name)):
            return
        try:
            answer = self._resolve(name)
        except UnavailableError as error:
            if name in self._users:
                if name not in self._failing:
                    log.warning("cannot resolve %s for an EgressNetworkPolicy: %s", name, error)
                self._failing.add(name)
                self._due[name] = time.monotonic() + RETRY_SECONDS
            return
        if name in self._users:
            self._failing.discard(name)
            self._due[name] = time.monotonic() + min(max(answer.ttl, MIN_TTL), MAX_TTL)
            if self._known.get(name) != answer.addresses:
                self._known[name] = answer.addresses
                self._unrecorded |= self._users[name]

    def _record(self) -> None:
        keys, self._unrecorded = self._unrecorded, set()
        try:
            if keys:
                self._ledger.write(partial(_write_addresses, keys, dict(self._known)))
        except RyushiftError as error:
            log.error("cannot record the addresses of DNS names: %s", error)
            self._unrecorded |= keys


def _names(policy: object) -> set[str]:
    rules = policy.spec.egress if isinstance(policy, EgressNetworkPolicy) else ()
    return {rule.to.dns_name for rule in rules if rule.to.dns_name}


def _write_addresses(keys: set[Key], known: dict[str, tuple[str, ...]], draft: Draft) -> None:
    for key in sorted(keys):
        if isinstance(policy := draft.at(key), EgressNetworkPolicy):
            stored = policy.status.addresses
            addresses = {
                name: known.get(name, stored.get(name, ()))
                for name in sorted(_names(policy))
                if name in known or name in stored
            }
            draft.put(replace(policy, status=EgressNetworkPolicyStatus(addresses=addresses)))
