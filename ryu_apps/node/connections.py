"""The kernel's tracked connections, which keep a translation after its rule has gone."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ryu_apps.errors import SwitchError
from ryu_apps.node.nftables_state import NftablesState
from ryu_apps.node.programs import run
from ryu_apps.pipelines.netfilter.elements import Set, joined

# Zone 0 alone: on the kernel datapath the other zones are Open vSwitch's.
_SCOPE = ("--family", "ipv4", "--zone", "0")
_TUPLE = r"src=(\S+) dst=(\S+) (?:sport=(\d+) dport=(\d+))?"
_ENTRY = re.compile(rf"^(\w+) .*?{_TUPLE}.*?(\[UNREPLIED\] )?{_TUPLE}", re.MULTILINE)

Filter = tuple[str, ...]
"""Arguments that tell `conntrack` which entries are meant."""


class Connection(NamedTuple):
    protocol: str
    client: str
    called: str
    client_port: str
    called_port: str
    unreplied: str
    server: str
    seen_as: str
    """The client's address as the server sees it."""
    server_port: str
    seen_port: str


def sweep(
    state: NftablesState, departed: Callable[[str], bool], egress_ips: Collection[str]
) -> None:
    """Delete the entries that the node's elements would no longer make.

    `departed` tells an address whose pod has gone. `egress_ips` are those held now or until now.
    """
    filters: set[Filter] = set()
    for fields in _ENTRY.findall(run("conntrack", "--dump", *_SCOPE)):
        connection = Connection(*fields)
        filters.update(_of_departed_pods(connection, departed))
        filters.update(_to_former_backend(connection, state))
        filters.update(_from_former_address(connection, state, egress_ips))
    _delete(filters)


def forget(address: str) -> None:
    """Delete the entries that have `address` as their client or their server."""
    _delete([("--orig-src", address), ("--reply-src", address)])


def _delete(filters: Collection[Filter]) -> None:
    for arguments in filters:
        try:
            run("conntrack", "--delete", *_SCOPE, *arguments)
        except SwitchError as error:
            # It fails when nothing matches, as when the entry has expired meanwhile.
            if "0 flow entries have been deleted" not in str(error):
                raise


def _of_departed_pods(connection: Connection, departed: Callable[[str], bool]) -> Iterator[Filter]:
    if departed(connection.client):
        yield "--orig-src", connection.client
    if departed(connection.server):
        yield "--reply-src", connection.server


def _to_former_backend(connection: Connection, state: NftablesState) -> Iterator[Filter]:
    """An open connection stays with its backend. UDP has no end, so it must be moved."""
    protocol, called, port = connection.protocol, connection.called, connection.called_port
    if not port or not (protocol == "udp" or connection.unreplied):
        return
    frontend = state.frontend(joined(called, protocol, port))
    backend = joined(connection.server, connection.server_port)
    was_translated = backend != joined(called, port) and _is_ours(connection, state)
    is_call = was_translated or frontend in state[Set.POOLS]
    if is_call and not state.serves(frontend, backend, connection.client):
        alone = ("--orig-src", connection.client, "--sport", connection.client_port)
        yield (
            *("--proto", protocol, "--orig-dst", called, "--dport", port),
            *("--reply-src", connection.server, "--reply-port-src", connection.server_port),
            *(() if protocol == "udp" else alone),
        )


def _is_ours(connection: Connection, state: NftablesState) -> bool:
    """Whether a DNAT is this table's, and not that of other software on the node."""
    return (
        connection.called in state[Set.NODES]
        or state.covers(Set.SERVICE_NETWORK, connection.called)
        or state.covers(Set.CLUSTER_NETWORK, connection.client)
        or state.covers(Set.CLUSTER_NETWORK, connection.server)
    )


def _from_former_address(
    connection: Connection, state: NftablesState, egress_ips: Collection[str]
) -> Iterator[Filter]:
    client, called, seen_as = connection.client, connection.called, connection.seen_as
    if seen_as == client or called != connection.server or called in state[Set.NODES]:
        return
    if (seen_as if seen_as in egress_ips else None) != state[Set.EGRESS_SOURCES].get(client):
        yield "--orig-src", client, "--orig-dst", called, "--reply-dst", seen_as
