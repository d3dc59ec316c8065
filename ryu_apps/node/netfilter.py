"""Brings the kernel in line with an update: its table, its addresses and its connections."""

from __future__ import annotations

import logging
from collections.abc import Callable

from ryu_apps.errors import SwitchError
from ryu_apps.node import connections, egress_ips, nftables
from ryu_apps.node.nftables_pools import Pools
from ryu_apps.node.nftables_state import Difference, NftablesState, pairings
from ryu_apps.pipelines.netfilter.elements import Set
from ryu_apps.pipelines.netfilter.updates import Update

log = logging.getLogger(__name__)


class Netfilter:
    """Its methods raise SwitchError when the kernel refuses; the next call then starts afresh."""

    def __init__(self) -> None:
        self._state = NftablesState()
        self._pools = Pools()
        self._departed: set[str] = set()
        self._in_step = False

    def apply(self, update: Update) -> None:
        difference = self._state.take(self._pools.expand(update))
        self._departed.update(key for name, key, _ in difference.removed if name is Set.OCCUPANTS)
        if self._in_step and not update.reset:
            try:
                return self._change(difference)
            except SwitchError as error:
                log.warning("replacing the nftables table, which refused a change: %s", error)
        return self._replace()

    def mend(self) -> None:
        """Put the table back if it is gone, as it is after a firewall's `flush ruleset`."""
        if not self._in_step or not nftables.exists():
            self._replace()

    def _replace(self) -> None:
        self._in_step = False
        remembered = nftables.affinities() if nftables.exists() else []
        nftables.replace(self._state, filter(self._is_current, remembered))
        self._sweep(self._is_vacant, self._hold_egress_ips())
        self._in_step = True

    def _change(self, difference: Difference) -> None:
        removed, added = difference
        nftables.change(removed, added)
        touched = {element.set for element in (*removed, *added)}
        former = self._hold_egress_ips() if touched & {Set.EGRESS_IPS, Set.OWN_ADDRESS} else set()
        state = self._state
        unserved = {pair.frontend for pair in pairings(removed) if not state.holds(pair)}
        # What came to a port before it opened, or changed hands, is tracked as going elsewhere.
        opened = any(
            name in (Set.POOLS, Set.OUTSIDE_POOLS)
            and not state.covers(Set.SERVICE_NETWORK, key.partition(" ")[0])
            for name, key, _ in (*removed, *added)
        )
        unstuck = any(element.set is Set.STICKY for element in removed)
        if unstuck or unserved & state[Set.STICKY].keys() or (opened and state[Set.STICKY]):
            nftables.forget(one for one in nftables.affinities() if not self._is_current(one))
        if self._departed or unserved or opened or touched & {Set.EGRESS_IPS, Set.EGRESS_SOURCES}:
            self._sweep(lambda _: False, former)

    def _hold_egress_ips(self) -> set[str]:
        own_address = next(iter(self._state[Set.OWN_ADDRESS]), "")
        return egress_ips.hold(self._state[Set.EGRESS_IPS], beside=own_address)

    def _sweep(self, is_vacant: Callable[[str], bool], former_egress_ips: set[str]) -> None:
        connections.sweep(
            self._state,
            departed=lambda address: address in self._departed or is_vacant(address),
            egress_ips=former_egress_ips.union(self._state[Set.EGRESS_IPS]),
        )
        self._departed.clear()

    def _is_vacant(self, address: str) -> bool:
        """Finds the pods that went while no agent was running."""
        is_local = self._state.covers(Set.LOCAL_SUBNET, address)
        return is_local and address not in self._state[Set.OCCUPANTS]

    def _is_current(self, affinity: nftables.Affinity) -> bool:
        frontend = self._state.frontend(affinity.called)
        is_sticky = frontend in self._state[Set.STICKY]
        return is_sticky and self._state.serves(frontend, affinity.backend, affinity.client)
