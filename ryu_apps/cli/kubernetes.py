"""`ryushift kubernetes`"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click
import yaml
from msgspec.structs import replace

from ryu_apps import __version__
from ryu_apps.cli.inputs import pod_cidr_option
from ryu_apps.cli.options import cluster_options
from ryu_apps.cli.output import print_notices, remark
from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.install import manifests as templates
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.openshift.cluster_network import (
    DEFAULT_NETWORK,
    ClusterNetwork,
    Mode,
    check_cluster_network,
)
from ryu_apps.resources.platform import PLATFORM_ANNOTATION
from ryu_apps.sources.admission.cluster_network import range_holding
from ryu_apps.sources.admission.ranges import as_told, inferred
from ryu_apps.state.addresses import contains
from ryu_apps.state.resource import Metadata

if TYPE_CHECKING:  # it needs the `kubernetes` extra
    from ryu_apps.install.survey import Survey


@click.group()
def kubernetes() -> None:
    """Install ryushift as the network of a Kubernetes cluster."""


def _address(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    try:
        url = urlsplit(text if "//" in text else f"https://{text}")
        if url.scheme == "https" and url.hostname and not url.path.strip("/"):
            return url.hostname, url.port or 443
    except ValueError:
        pass
    raise click.BadParameter(f"expected https://HOST:PORT, not {text!r}")


@kubernetes.command()
@cluster_options("The cluster to install in. By default, kubectl's.")
@click.option(
    "--image",
    metavar="NAME",
    default=f"ryushift:{__version__}",
    show_default=True,
    help="The image that the Containerfile builds.",
)
@click.option(
    "--mode",
    type=click.Choice([mode.short for mode in Mode]),
    help="How tenants are kept apart. By default, networkpolicy.",
)
@click.option(
    "--replicas",
    type=click.IntRange(1, 9),
    metavar="N",
    help="The controllers, each on a node of its own. By default 2, or 1 on a single node.",
)
@click.option(
    "--api-server",
    metavar="URL",
    callback=_address,
    help="The API server's real address, as nodes reach it.",
)
@pod_cidr_option("The range of pods' addresses. Repeatable.")
@click.option("--service-cidr", metavar="CIDR", help="The API server's range for Services.")
def manifests(
    kubeconfig: str | None, context: str | None, image: str, mode: str | None,
    replicas: int | None, api_server: tuple[str, int] | None, pod_cidr: tuple[str, ...],
    service_cidr: str | None,
) -> None:  # fmt: skip
    """Print the manifests that install or upgrade ryushift.

    What no option says is read from the cluster, which is not changed.

    \b
    ryushift kubernetes manifests --image NAME | kubectl apply -f -
    """
    found = _survey(kubeconfig, context, is_needed=not (api_server and pod_cidr and service_cidr))
    network = _network(found, mode, pod_cidr, service_cidr)
    wanted = templates.Installation(
        image,
        replicas or (1 if found and len(found.nodes) == 1 else 2),
        network,
        api_server or (found.api_server if found else None),
        bool(found and found.serves_networks),
    )
    ranges = f"pods in {', '.join(network.cidrs)}, Services in {network.service_network}"
    remark(f"For {network.mode.short} mode, with {ranges}.")
    click.echo(yaml.safe_dump_all(templates.manifests(wanted), sort_keys=False), nl=False)


def _survey(kubeconfig: str | None, context: str | None, *, is_needed: bool) -> Survey | None:
    """None if no cluster was named, and kubectl knows of none either."""
    try:
        from ryu_apps.install.survey import survey
        from ryu_apps.sources.kubernetes.server import ApiServer

        server = ApiServer.from_kubeconfig(kubeconfig or "", context or "")
    except RyushiftError as error:
        if kubeconfig or context:
            raise
        hint = "these work only with the right --api-server, --pod-cidr and --service-cidr"
        print_notices([f"no cluster was read, so {hint} ({error})"] * is_needed)
        return None
    return survey(server)


def _network(
    found: Survey | None, mode: str | None, pod_cidrs: Sequence[str], service_cidr: str | None
) -> ClusterNetwork:
    nodes, installed = (found.nodes, found.network) if found else ([], None)
    network = installed or inferred(DEFAULT_NETWORK, nodes)
    if pod_cidrs:
        told = as_told({node.key: node for node in nodes}, pod_cidrs, None)[network.key]
        assert isinstance(told, ClusterNetwork)
        network = replace(network, cluster_networks=told.cluster_networks)
    platform = network.metadata.annotations.get(PLATFORM_ANNOTATION, "kubernetes")
    network = replace(
        network,
        metadata=Metadata(name=network.name, annotations={PLATFORM_ANNOTATION: platform}),
        plugin_name=Mode[mode.upper()] if mode else network.mode,
        service_network=service_cidr or (found and found.service_cidr) or network.service_network,
    )
    try:
        check_cluster_network(network)
    except FieldError as error:
        raise InvalidError(f"{error}; give --pod-cidr and --service-cidr") from None
    if found and not (service_cidr or found.service_cidr or installed):
        raise InvalidError(
            "this API server does not tell its range for Services; give --service-cidr"
        )
    if found and not contains(network.service_network, found.service_ip):
        raise InvalidError(
            f"the API server's Service, {found.service_ip}, is not in {network.service_network}"
        )
    for node in nodes:
        if holder := node.internal_ip and range_holding(network, node.internal_ip):
            raise InvalidError(f"{node.key} has {node.internal_ip}, in {holder}; give another")
    return network
