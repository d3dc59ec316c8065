"""What each platform has that manifests leave out: its DNS pods, its routers, its host network."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.intent.address_sets import AddressSet, Pods
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL, Namespace
from ryu_apps.resources.kubernetes.pods import Container, ContainerPort, Pod, PodSpec, Protocol
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.egress_firewalls import EgressFirewall
from ryu_apps.resources.openshift.egress_ips import EgressIP
from ryu_apps.resources.openshift.user_defined_networks import (
    ClusterUserDefinedNetwork,
    UserDefinedNetwork,
)
from ryu_apps.resources.platform import PLATFORM_ANNOTATION, SIGNS_OF_OPENSHIFT
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Metadata, every

HOST_NETWORK = "openshift-host-network"
"""On OpenShift, a peer that selects this whole namespace holds the nodes."""
DNS_PROTOCOLS: tuple[Protocol, ...] = ("UDP", "TCP")

_OVN_KINDS = (
    every(EgressFirewall),
    every(EgressIP),
    every(UserDefinedNetwork),
    every(ClusterUserDefinedNetwork),
)
_INGRESS_GROUP = {
    "network.openshift.io/policy-group": "ingress",
    "policy-group.network.openshift.io/ingress": "",
}
_INGRESS_CONTROLLERS = (
    *("ingress-nginx", "nginx-ingress", "traefik", "haproxy-ingress", "kubernetes-ingress"),
    *("kong", "envoy", "istio-ingressgateway"),
)


class Platform(NamedTuple):
    name: str
    dns: Pod
    """A pod like those of the cluster's DNS, with no address."""
    router: Pod | None
    """A pod like those that serve Routes and Ingresses, if the platform brings any."""
    namespaces: tuple[Namespace, ...]
    """Those of its own that policies name, with the labels that it gives them."""

    @property
    def dns_port(self) -> int:
        """The DNS pods' port, which is what policy sees."""
        return self.dns.ports[0].container_port

    def is_dns(self, pod: Pod) -> bool:
        return _is_like(pod, self.dns)

    def is_router(self, pod: Pod) -> bool:
        """Whether a pod is OpenShift's router, or else a well-known ingress controller."""
        if self.router:
            return pod.namespace == self.router.namespace
        labels = pod.metadata.labels
        name = labels.get("app.kubernetes.io/name") or labels.get("app")
        component = labels.get("app.kubernetes.io/component", "controller")
        return name in _INGRESS_CONTROLLERS and component in ("controller", "proxy", "app")


def _is_like(pod: Pod, model: Pod) -> bool:
    labels = Selector(match_labels=model.metadata.labels)
    return pod.namespace == model.namespace and labels.matches(pod.metadata.labels)


def _namespace(name: str, labels: dict[str, str]) -> Namespace:
    return Namespace(metadata=Metadata(name=name, labels={NAME_LABEL: name, **labels}))


def _dns_pod(namespace: str, labels: dict[str, str], port: int) -> Pod:
    ports = tuple(
        ContainerPort(container_port=port, name=name, protocol=protocol)
        for name, protocol in zip(("dns", "dns-tcp"), DNS_PROTOCOLS, strict=True)
    )
    return Pod(
        metadata=Metadata(name="dns", namespace=namespace, labels=labels),
        spec=PodSpec(containers=(Container(ports=ports),)),
    )


KUBERNETES = Platform(
    "kubernetes",
    _dns_pod("kube-system", {"k8s-app": "kube-dns"}, 53),
    None,
    (_namespace("kube-system", {}),),
)
OPENSHIFT = Platform(
    "openshift",
    _dns_pod("openshift-dns", {"dns.operator.openshift.io/daemonset-dns": "default"}, 5353),
    Pod(
        metadata=Metadata(
            name="router",
            namespace="openshift-ingress",
            labels={
                "ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default"
            },
        )
    ),
    (
        _namespace("openshift-dns", {}),
        _namespace("openshift-ingress", _INGRESS_GROUP),
        _namespace(
            HOST_NETWORK, {"policy-group.network.openshift.io/host-network": "", **_INGRESS_GROUP}
        ),
    ),
)
PLATFORM_NAMED = {one.name: one for one in (KUBERNETES, OPENSHIFT)}


def platform_of(view: View) -> Platform:
    """The platform that the ClusterNetwork names, or else the one that the resources suggest."""
    if name := cluster_network(view).metadata.annotations.get(PLATFORM_ANNOTATION):
        return PLATFORM_NAMED[name]
    signs = (SIGNS_OF_OPENSHIFT(), *_OVN_KINDS)
    return OPENSHIFT if any(map(view.count, signs)) else KUBERNETES


def namespace_on(view: View, platform: Platform, name: str) -> Namespace | None:
    """A namespace, with the labels that the platform gives it if the input gives it none."""
    found = view.get(Namespace, name)
    if found and len(found.metadata.labels) > 1:
        return found
    return next((one for one in platform.namespaces if one.name == name), found)


def holds_nodes(view: View, addresses: AddressSet) -> bool:
    """Whether a set holds the nodes, by selecting all of the namespace that stands for them."""
    if not isinstance(addresses, Pods) or addresses.namespace or not addresses.pods.selects_all:
        return False
    found = view.get(Namespace, HOST_NETWORK)
    return found is not None and addresses.namespaces.matches(found.metadata.labels)
