"""The Lease that elects one controller, and tells agents where it is."""

from __future__ import annotations

import json
import time
from datetime import datetime, timezone
from urllib.parse import urlsplit

from ryu_apps.errors import InvalidError
from ryu_apps.install import names
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK, ClusterNetwork
from ryu_apps.sources.kubernetes.objects import observe
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer, Document
from ryu_apps.tls import is_loopback

DURATION_SECONDS = 8
RENEW_SECONDS = 2
_PATH = f"{names.LEASES_PATH}/{names.LEASE}"


class Lease:
    """A standby times the holder's silence by its own clock, and only while it can read the Lease.

    So an API server that was away does not depose a holder that is alive.
    """

    def __init__(self, server: ApiServer, name: str, url: str) -> None:
        self.exists = False
        """Whether the cluster has, or has had, the Lease that `kubernetes manifests` makes."""
        self.renewed_at = 0.0
        self._server, self._name, self._url = server, name, url
        self._found: Document = {"metadata": {"name": names.LEASE}}
        self._unchanged_since = time.monotonic()

    @property
    def holder(self) -> str:
        return str(self._spec.get("holderIdentity") or "")

    @property
    def version(self) -> int:
        return int(self._found["metadata"].get("resourceVersion", 0))

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self._found["metadata"].get("annotations") or {})

    @property
    def is_ours(self) -> bool:
        return (self.holder, self.annotations.get(names.URL_ANNOTATION)) == (self._name, self._url)

    @property
    def is_free(self) -> bool:
        """Whether we may take it. A controller that nodes can reach outranks one on loopback."""
        theirs = self.annotations.get(names.URL_ANNOTATION)
        if theirs and _is_local(theirs) != _is_local(self._url):
            return _is_local(theirs)
        return not self.holder or time.monotonic() - self._unchanged_since > DURATION_SECONDS

    def first_network(self) -> ClusterNetwork:
        if not (text := self.annotations.get(names.NETWORK_ANNOTATION)):
            return DEFAULT_NETWORK
        try:
            found = observe(ClusterNetwork.__name__, json.loads(text))
            if isinstance(found.resource, ClusterNetwork):
                return found.resource
            problem = found.problem
        except (ValueError, KeyError, TypeError) as error:
            problem = repr(error)
        raise InvalidError(
            f"the Lease's {names.NETWORK_ANNOTATION} is no ClusterNetwork: {problem}"
        )

    def read(self) -> None:
        """Raises ApiError, unless the Lease is merely absent or kept from us."""
        before = self._spec
        try:
            self._found, self.exists = self._server.get(_PATH), True
        except ApiError as error:
            if error.code == 404:  # if it was deleted, its holder makes it anew
                self._found["metadata"] = {"name": names.LEASE, "annotations": self.annotations}
            elif error.code != 403 or self.exists:
                self._unchanged_since = time.monotonic()
                raise
        if self._spec != before:
            self._unchanged_since = time.monotonic()

    def hold(self, annotations: dict[str, str]) -> None:
        """Take it or renew it. Raises ApiError, with 409 if it has changed since it was read."""
        spec = self._spec | {"holderIdentity": self._name, "renewTime": _now()}
        if not self.is_ours:
            spec |= {
                "acquireTime": _now(),
                "leaseTransitions": self._spec.get("leaseTransitions", -1) + 1,
            }
        spec["leaseDurationSeconds"] = DURATION_SECONDS
        self._write(spec, annotations | {names.URL_ANNOTATION: self._url})
        self.renewed_at = time.monotonic()

    def release(self, annotations: dict[str, str]) -> None:
        self._write(self._spec | {"holderIdentity": ""}, annotations)

    @property
    def _spec(self) -> Document:
        return dict(self._found.get("spec") or {})

    def _write(self, spec: Document, annotations: dict[str, str]) -> None:
        metadata = self._found["metadata"] | {"annotations": self.annotations | annotations}
        method, path = ("PUT", _PATH) if self.version else ("POST", names.LEASES_PATH)
        self._found = self._server.send(method, path, {"metadata": metadata, "spec": spec})


def _is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def _now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
