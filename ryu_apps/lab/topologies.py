"""Reads a Mininet `Topo` as a lab's underlay, and makes nodes of its hosts."""

from __future__ import annotations

import json
import os
import re
import runpy
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from mininet.topo import LinearTopo, MinimalTopo, SingleSwitchReversedTopo, SingleSwitchTopo, Topo
from mininet.topolib import TorusTopo, TreeTopo
from mininet.util import natural, splitArgs

from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.kinds import from_manifest
from ryu_apps.lab.layout import HostPort, Layout, SwitchPort, Trunk
from ryu_apps.lab.link_settings import from_mininet
from ryu_apps.lab.protocol import MAX_NODES
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.workloads import Workload
from ryu_apps.resources.links import Settings
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.sources.manifests.checkout import sources
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.resource import Resource

MAX_SWITCHES, MAX_LINKS = 200, 2000
TOPOS: dict[str, Callable[..., Any]] = {
    "minimal": MinimalTopo,
    "single": SingleSwitchTopo,
    "reversed": SingleSwitchReversedTopo,
    "linear": LinearTopo,
    "tree": TreeTopo,
    "torus": TorusTopo,
}
_LAST_PORT = 4094
"""RSTP has twelve bits for a port's number."""
_WIRING = {"node1", "node2", "port1", "port2", "key", "cls", "intf", "fast"}
"""The options of a Topo's link that say nothing of what it carries."""


def build(description: str | os.PathLike[str]) -> Topo:
    """`tree,2,2` as for `mn --topo`, or `FILE.py[,NAME][,ARGUMENTS…]` as for `mn --custom`."""
    text = os.fspath(description)
    file, is_file, rest = re.split(r"(\.py(?:,|$)|$)", text, maxsplit=1)
    with _user_errors(text, file + ".py"), _bounded():
        topos = _topos_in(file + ".py") if is_file else TOPOS
        words = rest if is_file else text
        if is_file and len(topos) == 1 and not words.partition(",")[0].isidentifier():
            words = ",".join(filter(None, (*topos, words)))
        name, arguments, options = splitArgs(words)
        if name not in topos:
            known = f"{file}.py,NAME with one of" if is_file else "a FILE.py, or one of"
            raise InvalidError(f'there is no topology "{name}"; give {known}: {", ".join(topos)}')
        return topos[name](*arguments, **options)


def _topos_in(file: str) -> Mapping[str, Callable[..., Any]]:
    if not Path(file).is_file():
        raise InvalidError(f"{file} is not a file")
    defined = runpy.run_path(file, run_name="custom")
    classes = {
        name: one
        for name, one in defined.items()
        if isinstance(one, type) and issubclass(one, Topo) and one.__module__ == "custom"
    }
    if not (topos := defined.get("topos") or classes):
        raise InvalidError(f"{file} defines neither `topos` nor a subclass of Topo")
    return dict(topos)


@contextmanager
def _user_errors(description: str, file: str) -> Iterator[None]:
    try:
        yield
    except RyushiftError:
        raise
    except Exception as error:
        lines = [
            one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == file
        ]
        place = f"{file}, line {lines[-1]}" if lines else f'the underlay "{description}"'
        raise InvalidError(f"{place}: {type(error).__name__}: {error}") from error


@contextmanager
def _bounded() -> Iterator[None]:
    """Stop a Topo as it outgrows a lab: `tree,9,9` would take hours to build."""
    add_node = Topo.addNode

    def add_bounded(topo: Topo, name: str, **options: Any) -> Any:
        if len(topo.g) > MAX_NODES + MAX_SWITCHES:
            raise _too_large()
        return add_node(topo, name, **options)

    Topo.addNode = add_bounded
    try:
        yield
    finally:
        Topo.addNode = add_node


def _too_large() -> InvalidError:
    return InvalidError(
        f"an underlay has at most {MAX_NODES} hosts, {MAX_SWITCHES} switches and {MAX_LINKS} links"
    )


def lay_out(underlay: object, link: Settings, notices: list[str], *, bare: bool) -> Layout:
    """Check a Topo, or the one that is named, and describe it. `notices` gets what is left out."""
    topo = build(underlay) if isinstance(underlay, str | os.PathLike) else underlay
    if not isinstance(topo, Topo):
        raise InvalidError(f"an underlay is a Mininet Topo or its name, not {topo!r}")
    links = [info for *_, info in topo.links(withInfo=True)]
    if (
        len(topo.hosts()) > MAX_NODES
        or len(topo.switches()) > MAX_SWITCHES
        or len(links) > MAX_LINKS
    ):
        raise _too_large()
    if not topo.hosts():
        raise InvalidError("the underlay has no hosts, and so no place for a node")
    dpids = {_switch_name(name): topo.nodeInfo(name).get("dpid") for name in topo.switches()}
    trunks, places = [], dict[str, HostPort]()

    def place(host: str, port: SwitchPort, settings: Settings) -> None:
        if host in places:
            notices.append(f"{host}'s link to {port.switch} is left out: a node has one link")
        else:
            address = str(topo.nodeInfo(host).get("ip") or "").partition("/")[0]
            places[host] = HostPort(_node_name(host), port, settings, address)

    # In the order of the hosts' ports, so that each keeps the link that Mininet would route by.
    for info in sorted(links, key=lambda info: min(info["port1"], info["port2"])):
        ends = [SwitchPort(info[f"node{end}"], info[f"port{end}"]) for end in "12"]
        near, far = sorted(ends, key=lambda end: end.switch in dpids)
        title = f"the link from {near.switch} to {far.switch}"
        settings, others = from_mininet(title, {name: info[name] for name in info.keys() - _WIRING})
        if others:
            notices.append(f"{title}: passed over {', '.join(sorted(others))}")
        if near.switch in dpids:
            trunks.append(Trunk(near, far, settings))
        elif far.switch in dpids:
            place(near.switch, far, settings)
        else:
            between = next(name for n in count(1) if (name := f"s{n}") not in dpids)
            dpids[between] = None
            notices.append(f"{title} runs through a switch, {between}: nodes hang on switches")
            place(near.switch, SwitchPort(between, 1), settings)
            place(far.switch, SwitchPort(between, 2), {})
    if unlinked := set(topo.hosts()) - places.keys():
        raise InvalidError(f"the underlay's host {min(unlinked)} has no link")
    hosts = [places[name] for name in topo.hosts()]
    layout = Layout(link, _datapath_ids(dpids), trunks, hosts, bare)
    _check(layout)
    if (islands := layout.islands()) > 1:
        notices.append(f"the underlay falls into {islands} parts, which no link joins")
    return layout


def _switch_name(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][-\w]{0,14}", name, re.ASCII)):
        raise InvalidError(
            f"the underlay's switch {name!r} needs another name: "
            "a letter, then at most 14 letters, digits, hyphens and underscores"
        )
    return name


def _node_name(host: str) -> str:
    if not fields.is_dns_name(name := str(host).lower().replace("_", "-")):
        raise InvalidError(f"the underlay's host {host!r} needs a name that a node can have")
    return name


def _datapath_ids(given: Mapping[str, object]) -> dict[str, str]:
    """As in Mininet, the number in a switch's name. A switch whose number is taken gets another."""
    owners: dict[int, str] = {}
    for name in (name for name in given if given[name]):
        digits = str(given[name]).replace(":", "")
        if not re.fullmatch("[0-9a-fA-F]{1,16}", digits) or not int(digits, 16):
            raise InvalidError(f"the dpid of {name} must be 1 to 16 hex digits, and not zero")
        if (other := owners.setdefault(int(digits, 16), name)) != name:
            raise InvalidError(f"the underlay's switches {other} and {name} have the same dpid")
    for name in given:
        if not given[name] and (numbers := re.findall(r"\d+", name)) and int(numbers[0]):
            owners.setdefault(int(numbers[0]), name)
    for name in [name for name in given if name not in owners.values()]:
        owners[next(number for number in count(1) if number not in owners)] = name
    ids = {name: f"{number:016x}" for number, name in owners.items()}
    return {name: ids[name] for name in sorted(ids, key=natural)}


def _check(layout: Layout) -> None:
    ports = [
        *(one.port for one in layout.hosts),
        *(end for one in layout.trunks for end in one.ends),
    ]
    names = [*layout.switches, *(one.host for one in layout.hosts)]
    for port in ports:
        if not (isinstance(port.number, int) and 0 < port.number <= _LAST_PORT):
            raise InvalidError(
                f"{port.switch}'s port {port.number!r} is not from 1 to {_LAST_PORT}"
            )
        if ports.count(port) > 1:
            raise InvalidError(
                f"two of the underlay's links use port {port.number} of {port.switch}"
            )
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidError(f'two of the underlay\'s hosts and switches would be named "{twice[0]}"')


def with_nodes(
    layout: Layout, manifests: Any, running: Iterable[Any], query: Mapping[str, Any]
) -> list[Source]:
    """The manifests, as `Client.apply` takes them, and Nodes for the underlay's hosts.

    `running` are the manifests of what the controller has already.
    """
    if isinstance(manifests, Mapping):
        manifests = json.dumps(manifests)
    if isinstance(manifests, str | bytes):
        manifests = [
            Source("manifests", manifests.encode() if isinstance(manifests, str) else manifests)
        ]
    files = sources([manifests] if isinstance(manifests, os.PathLike) else manifests or [])
    given = (
        read(files, skip_unsupported=bool(query.get("skip_unsupported"))).resources if files else {}
    )
    nodes = _new_nodes(layout, [*given.values(), *map(from_manifest, running)])
    return [*files, *[Source("the underlay", b"\n---\n".join(nodes))] * bool(nodes)]


def _new_nodes(layout: Layout, resources: Collection[Resource]) -> list[bytes]:
    """Nodes for the hosts whose places the cluster's own nodes do not take."""
    own = {name for resource in resources if (name := _node_of(resource))}
    vacant = [place for place in layout.hosts if place.host not in own]
    taken = len(own) - (len(layout.hosts) - len(vacant))
    if taken > len(vacant):
        raise InvalidError(
            f"the cluster has {len(own)} nodes, and the underlay only {len(layout.hosts)} hosts "
            "to put them at; give a larger topology"
        )
    nodes = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": place.host},
            "status": {"addresses": [{"type": "InternalIP", "address": place.ip}] * bool(place.ip)},
        }
        for place in vacant[taken:]
    ]
    return [json.dumps(node).encode() for node in nodes]


def _node_of(resource: Resource) -> str:
    if isinstance(resource, Node | HostSubnet):
        return resource.name
    if isinstance(resource, Workload):
        return resource.pods.template.spec.node_name
    if isinstance(resource, LogicalPort | LogicalRouter):
        return resource.spec.node
    return resource.node if isinstance(resource, Pod) else ""
