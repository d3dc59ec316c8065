"""Finds the shell commands that a lab would run, so that its user can see them first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ryu_apps.compute.resources.flavors import Image
from ryu_apps.compute.resources.servers import Server, Volume
from ryu_apps.kinds import from_manifest
from ryu_apps.lab.launch import Remote
from ryu_apps.resources.kubernetes.pods import COMMAND_ANNOTATION
from ryu_apps.resources.kubernetes.workloads import Workload
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.resource import Resource


def commands_in(
    manifests: Sequence[Source], controller: Remote | None, *, skip_unsupported: bool
) -> dict[str, str]:
    """The commands in some files and in a running controller's cluster, by their resources."""
    resources = list(read(manifests, skip_unsupported=skip_unsupported).resources.values())
    if controller:
        resources += map(from_manifest, controller.export())
    return {str(one.key): command for one in resources for command in _commands(one) if command}


def _commands(resource: Resource) -> Iterator[str]:
    metadata = (
        resource.pods.template.metadata if isinstance(resource, Workload) else resource.metadata
    )
    yield metadata.annotations.get(COMMAND_ANNOTATION, "")
    if isinstance(resource, Image):
        yield resource.spec.command
    elif isinstance(resource, Server | Volume) and resource.status.image:
        yield resource.status.image.command
