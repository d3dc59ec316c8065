"""The options that `reach`, `trace` and `check` share, which say what to read, and how."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ryu_apps.cli.options import Command, cluster_options, namespace_option, skip_unsupported_option
from ryu_apps.cli.output import print_notices, progress
from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests.options import DEFAULTS, Rendering

if TYPE_CHECKING:
    from ryu_apps.sources.manifests.files import Source
    from ryu_apps.sources.manifests.reader import Manifests
    from ryu_apps.state.cluster import Cluster


class Loaded(NamedTuple):
    cluster: Cluster
    notices: list[str]
    manifests: Manifests


class Inputs(NamedTuple):
    """What the options said. The methods import the model, which is slow, only when called."""

    rendering: Rendering = DEFAULTS
    skip_unsupported: bool = False
    platform: str | None = None
    pod_cidrs: tuple[str, ...] = ()
    kubeconfig: str | None = None
    context: str | None = None

    @property
    def is_live(self) -> bool:
        """Whether the cluster is read from Kubernetes, and not from files."""
        return bool(self.kubeconfig or self.context)

    def read(self, files: Sequence[str], *, is_change: bool = False) -> Manifests:
        """The resources in some files, each valid in itself, with a pod for every workload.

        `--pod-cidr` and `--platform` go into the ClusterNetwork, which a change need not have.
        """
        from ryu_apps.sources.manifests.checkout import sources
        from ryu_apps.sources.manifests.reader import read

        manifests = read(
            sources(files, self.rendering),
            skip_unsupported=self.skip_unsupported,
            namespace=self.rendering.namespace,
            parameters=self.rendering.parameters,
        )
        return self._completed(manifests, is_change=is_change)

    def _completed(self, manifests: Manifests, *, is_change: bool = False) -> Manifests:
        from ryu_apps.sources.admission.ranges import as_told
        from ryu_apps.sources.simulator.idle import woken

        has_network = any(key.kind == "ClusterNetwork" for key in manifests.resources)
        if (self.pod_cidrs or self.platform) and (has_network or not is_change):
            told = as_told(manifests.resources, self.pod_cidrs, self.platform)
            manifests = manifests._replace(resources=told)
        return woken(manifests)

    def load(self, files: Sequence[str], *, quiet: bool = False) -> Loaded:
        """The cluster of some files, or the live one. Its notices are printed, unless `quiet`."""
        loaded = self._load_live() if self.is_live else self._load_files(files)
        if not quiet:
            print_notices(loaded.notices)
        return loaded

    def _load_files(self, files: Sequence[str]) -> Loaded:
        from ryu_apps.sources.admission.admit import admitted

        with progress("Reading the manifests", files):
            manifests = self.read(files)
            manifests.notices.extend(self._unused_options(manifests))
            if not manifests.places:
                names = ", ".join("stdin" if file == "-" else file for file in files)
                problem = f"{names}: no workload, and nothing else that concerns the network"
                raise InvalidError("\n  ".join([problem, *manifests.notices]))
            return Loaded(*admitted(manifests), manifests)

    def _load_live(self) -> Loaded:
        from ryu_apps.sources.kubernetes.server import ApiServer
        from ryu_apps.sources.kubernetes.snapshot import admitted_without_faulty, snapshot

        with progress("Reading the cluster"):
            server = ApiServer.from_kubeconfig(self.kubeconfig or "", self.context or "")
            manifests = self._completed(snapshot(server, skip_unsupported=self.skip_unsupported))
            return Loaded(*admitted_without_faulty(manifests), manifests)

    def for_a_lab(self, files: Sequence[str]) -> list[Source]:
        """The files' resources as one source that needs none of these options."""
        import json

        from ryu_apps.kinds import manifest
        from ryu_apps.sources.manifests.files import Source

        resources = [*map(manifest, self.read(files).resources.values())]
        return [Source(", ".join(files), json.dumps(resources).encode())]

    def are_given(self, files: Sequence[str], changes: Sequence[str] = ()) -> bool:
        """Whether there is a cluster to load. Raises a usage error if the options do not fit.

        `changes` are files that will be read on top of it.
        """
        if files and self.is_live:
            raise click.UsageError(
                "give files or --kubeconfig, not both; `reach --against FILE` tries a change"
            )
        if self.is_live and self.rendering != DEFAULTS and not changes:
            raise click.UsageError("-n, --exclude, --values and --param are for files")
        if not (files or self.is_live) and (self.rendering != DEFAULTS or self.pod_cidrs):
            raise click.UsageError("-n, --exclude, --values, --param and --pod-cidr need -f FILE")
        return bool(files) or self.is_live

    def _unused_options(self, manifests: Manifests) -> Iterator[str]:
        """Notices of options that had no effect. A misspelt parameter is an error."""
        from ryu_apps.resources.fields import suggestion

        known = manifests.parameters
        for name in (name for name, _ in self.rendering.parameters if name not in known):
            if known:
                hint = suggestion(name, known) or f"; they are {', '.join(dict.fromkeys(known))}"
                raise InvalidError(f"--param {name}: no Template has this parameter{hint}")
            yield f"--param {name} has no effect, as no Template in the input has parameters"
        renderers = (place.source.renderer for place in manifests.places.values())
        if self.rendering.values and "helm" not in renderers:
            yield "--values has no effect, as the input has no Helm chart"


def _parameters(_: click.Context, __: click.Parameter, given: Sequence[str]) -> Any:
    for text in given:
        if "=" not in text[1:]:
            raise click.BadParameter(f"expected NAME=VALUE, not {text!r}")
    return tuple(tuple(text.split("=", 1)) for text in given)


def _cidrs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> Any:
    from ryu_apps.resources.fields import FieldError, subnet

    cidrs = tuple(cidr.strip() for text in given for cidr in text.split(","))
    try:
        for cidr in cidrs:
            subnet("", cidr)
    except FieldError as error:
        raise click.BadParameter(str(error)) from None
    return cidrs


def pod_cidr_option(purpose: str) -> Callable[[Command], Command]:
    return click.option("--pod-cidr", metavar="CIDR", multiple=True, callback=_cidrs, help=purpose)


_OPTIONS = (
    cluster_options("Read this live Kubernetes cluster, in place of files."),
    namespace_option("The namespace of manifests that name none, and of a Helm release."),
    click.option(
        "--exclude",
        metavar="GLOB",
        multiple=True,
        help="Leave these files or folders out of a folder. Repeatable.",
    ),
    click.option(
        "--values",
        type=click.Path(exists=True, dir_okay=False),
        metavar="FILE",
        multiple=True,
        help="Values for a Helm chart. Repeatable.",
    ),
    click.option(
        "--param",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_parameters,
        help="A parameter of an OpenShift Template. Repeatable.",
    ),
    click.option(
        "--platform",
        type=click.Choice(["kubernetes", "openshift"], case_sensitive=False),
        help="Where DNS and the routers are. By default, what the input suggests.",
    ),
    pod_cidr_option("The cluster's range of pod addresses, to judge ipBlocks by. Repeatable."),
    skip_unsupported_option,
)


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as one argument, `inputs`."""

    @wraps(command)
    def gather(**given: Any) -> None:
        namespace = given.pop("namespace") or DEFAULTS.namespace
        rendering = Rendering(namespace, *map(given.pop, ("exclude", "values", "param")))
        names = ("skip_unsupported", "platform", "pod_cidr", "kubeconfig", "context")
        inputs = Inputs(rendering, *map(given.pop, names))
        command(inputs=inputs, **given)

    for option in reversed(_OPTIONS):
        option(gather)
    return gather
