"""Closes an owner whose flows are refused or fail to compile, so that all others go on."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

from ryu_apps.openflow.flow import is_foundation
from ryu_apps.openflow.sync import Updates
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.pipeline import Isolate
from ryu_apps.state.cluster import Change, Cluster
from ryu_apps.state.resource import Key
from ryu_apps.supervisor import record_failure

log = logging.getLogger(__name__)


class Isolation:
    """The owners that are closed on one bridge or agent."""

    def __init__(self, cluster: Cluster, node: str, target: str, isolate: Isolate) -> None:
        self._cluster, self._node, self._isolate = cluster, node, isolate
        self._place = f"{node}/{target}"
        self._refused: dict[Key, str] = {}
        self._closed: dict[Key, str] = {}
        """The owners at fault and those that rely on them, each with the cause."""
        self._confirmed: dict[Key, str] = {}
        self._failures: dict[Key, tuple[Exception, str]] = {}

    def add(self, reasons: Mapping[Key, str], revision: int) -> bool:
        """Isolate owners that the node has refused. False if none is new, so that nothing helps."""
        new = reasons.keys() - self._refused.keys()
        for owner in new:
            refusal = f"{self._place} refused revision {revision}: {owner}: {reasons[owner]}"
            self._refused[owner] = self._confirmed.get(owner, refusal)
        return bool(new)

    def notice(self, changes: Sequence[Change]) -> None:
        """Give a refused owner another try when it, or anything else of its namespace, changes."""
        if self._refused:
            touched = {_namespace(change.key) for change in changes}
            kept = (owner for owner in self._refused if _namespace(owner) not in touched)
            self._refused = {owner: self._refused[owner] for owner in kept}

    def try_again(self) -> None:
        self._refused = {}

    def apply(self, compiler: Compiler) -> Updates:
        """Have a settled compiler withhold what is closed, and return what that changes."""
        at_fault = self._refused | self._failed_rules(compiler)
        if not at_fault and not self._closed:
            return {}
        self._closed, drops = dict(at_fault), []
        for owner, cause in at_fault.items():
            if is_foundation(owner) and owner.name in (self._node, *PIPELINES):
                self._closed = dict.fromkeys(compiler.owners(), cause) | self._closed
            for further in self._isolate(self._cluster, self._node, owner):
                if isinstance(further, Key):
                    self._closed.setdefault(further, cause)
                else:
                    drops.append(further)
        compiler.withhold(set(self._closed), drops)
        return compiler.resolve()

    def confirm(self) -> dict[str, str]:
        """Note that the node holds what `apply` last gave, and return who is closed, and why."""
        for cause in set(self._closed.values()).difference(self._confirmed.values()):
            log.error("%s; its traffic there is closed", cause)
        self._confirmed = self._closed
        return {str(owner): cause for owner, cause in self._closed.items()}

    def _failed_rules(self, compiler: Compiler) -> dict[Key, str]:
        known, self._failures = self._failures, {}
        for owner, error in compiler.errors().items():
            if owner not in known or known[owner][0] is not error:
                known[owner] = (
                    error,
                    record_failure("compiling", error, f"{owner} for {self._place}"),
                )
            self._failures[owner] = known[owner]
        return {owner: cause for owner, (_, cause) in self._failures.items()}


def _namespace(key: Key) -> str:
    return key.namespace or key.name
