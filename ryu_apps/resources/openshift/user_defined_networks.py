"""UserDefinedNetwork and ClusterUserDefinedNetwork, of OVN-Kubernetes: which pods each holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec.structs import replace

from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.cluster_policies import ClusterPolicy
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL
from ryu_apps.resources.kubernetes.selectors import Requirement, Selector, check_selector
from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT
from ryu_apps.state.resource import Lookup, StrictValue, Value

OVN_API = "k8s.ovn.org/v1"
NETWORK = "network"
"""The family of these kinds."""
PRIMARY_LABEL = "k8s.ovn.org/primary-user-defined-network"
"""Only a namespace that has this label, with any value, can be on a primary network."""

_LABELLED = Requirement(key=PRIMARY_LABEL, operator="Exists")


class Layer(Value, frozen=True):
    role: Literal["Primary", "Secondary"]


class Topology(Value, frozen=True):
    topology: Literal["Layer2", "Layer3", "Localnet"]
    layer2: Layer | None = None
    layer3: Layer | None = None
    localnet: Layer | None = None

    @property
    def layer(self) -> Layer | None:
        layers = {"Layer2": self.layer2, "Layer3": self.layer3, "Localnet": self.localnet}
        return layers[self.topology]


class ClusterNetworkSpec(StrictValue, frozen=True):
    namespace_selector: Selector
    network: Topology


class DefinedNetwork(ClusterPolicy, frozen=True):
    """Either kind."""

    api_version: ClassVar[str] = OVN_API
    family: ClassVar[str] = NETWORK

    @property
    def topology(self) -> Topology:
        raise NotImplementedError

    @property
    def wanted(self) -> Selector:
        """Selects the namespaces that it is meant for, whether or not they have PRIMARY_LABEL."""
        raise NotImplementedError

    @property
    def namespaces(self) -> Selector | None:
        if not (layer := self.topology.layer) or layer.role != "Primary":
            return None
        wanted = self.wanted
        return replace(wanted, match_expressions=(*wanted.match_expressions, _LABELLED))

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield SIGNS_OF_OPENSHIFT()


class UserDefinedNetwork(DefinedNetwork, frozen=True, kw_only=True, forbid_unknown_fields=True):
    plural: ClassVar[str] = "userdefinednetworks"
    namespaced: ClassVar[bool] = True

    spec: Topology

    @property
    def topology(self) -> Topology:
        return self.spec

    @property
    def wanted(self) -> Selector:
        return Selector(match_labels={NAME_LABEL: self.namespace})


class ClusterUserDefinedNetwork(
    DefinedNetwork, frozen=True, kw_only=True, forbid_unknown_fields=True
):
    plural: ClassVar[str] = "clusteruserdefinednetworks"

    spec: ClusterNetworkSpec

    @property
    def topology(self) -> Topology:
        return self.spec.network

    @property
    def wanted(self) -> Selector:
        return self.spec.namespace_selector


NETWORK_KINDS = (UserDefinedNetwork, ClusterUserDefinedNetwork)


def check_defined_network(network: DefinedNetwork) -> None:
    here, name = "spec", network.topology.topology
    if isinstance(network, ClusterUserDefinedNetwork):
        here = "spec.network"
        check_selector("spec.namespaceSelector", network.wanted)
    if not network.topology.layer:
        raise FieldError(f"{here}.{name.lower()}", f"missing, though the topology is {name}")
    if name == "Localnet" and network.namespaces:
        raise FieldError(f"{here}.localnet.role", "a Localnet network can only be Secondary")
