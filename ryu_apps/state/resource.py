"""What every resource has: a key, metadata, and the look-ups under which it can be found."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

R = TypeVar("R", bound="Resource")
R_co = TypeVar("R_co", bound="Resource", covariant=True)


class Key(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    """Names one resource. The namespace is empty for kinds that have none."""

    kind: str
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"


class Lookup(tuple[Hashable, ...], Generic[R_co]):
    """A question that the cluster answers without a search, such as `PODS_ON("node-1")`.

    At run time each is a plain tuple, which is several times quicker to make.
    """

    __slots__ = ()


class Index(Generic[R_co]):
    """A family of look-ups. Each resource says, in `lookups`, which ones it answers to."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        """What its values are called in the store, if they are held back after use."""

    def __call__(self, *values: Hashable) -> Lookup[R_co]:
        return (self,) + values  # type: ignore[return-value]  # noqa: RUF005


def every(kind: type[R], namespace: str = "") -> Lookup[R]:
    """All resources of a kind, or those in one namespace."""
    return kind, namespace  # type: ignore[return-value]


class Value(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """A piece of a manifest. Fields that we do not declare are passed over."""


class StrictValue(Value, frozen=True, forbid_unknown_fields=True):
    """A piece of a manifest in which a typo would open or close a network."""


class OwnerReference(Value, frozen=True):
    kind: str
    name: str


class Metadata(Value, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    deletion_timestamp: str = ""
    """Set while the resource is terminating. Only a pod's has an effect."""


class Resource(Value, frozen=True, tag=True, tag_field="kind"):
    """A manifest. Once admitted to a cluster, everything left to allocation is filled in."""

    api_version: ClassVar[str] = "v1"
    plural: ClassVar[str]
    namespaced: ClassVar[bool] = False
    restricts: ClassVar[bool] = False
    """Whether it is a policy, whose absence opens traffic rather than closing it."""

    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> Key:
        return Key(type(self).__name__, self.metadata.namespace, self.metadata.name)

    def lookups(self) -> Iterator[Lookup[Any]]:
        """The look-ups that find this resource."""
        yield every(type(self))
        if self.namespaced:
            yield every(type(self), self.metadata.namespace)

    def identifiers(self) -> Iterable[Lookup[Any]]:
        """Those of its look-ups by which flows know it: its addresses, keys, zones and ids."""
        return ()


AT_ADDRESS: Index[Resource] = Index("address")
"""(address): the pod, node, Service, external host or gateway router that holds it."""


def without_annotation(resource: R, annotation: str) -> R:
    if annotation not in (annotations := resource.metadata.annotations):
        return resource
    kept = {key: text for key, text in annotations.items() if key != annotation}
    return replace(resource, metadata=replace(resource.metadata, annotations=kept))
