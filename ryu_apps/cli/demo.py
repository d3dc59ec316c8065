"""`ryushift demo`"""

from __future__ import annotations

import sys
import time
from itertools import permutations
from typing import TYPE_CHECKING, Any

import click

from ryu_apps.cli.lab import contents
from ryu_apps.cli.output import print_table, progress
from ryu_apps.errors import RyushiftError
from ryu_apps.lab import registry

if TYPE_CHECKING:
    from ryu_apps.lab.handle import Lab

_PODS = {
    "red/web": "node-1",
    "red/db": "node-2",
    "blue/web": "node-1",
    "blue/db": "node-3",
    "green/web": "node-2",
    "default/router": "node-3",
}
_MULTITENANT = {
    "apiVersion": "network.openshift.io/v1",
    "kind": "ClusterNetwork",
    "metadata": {"name": "default"},
    "pluginName": "redhat/openshift-ovs-multitenant",
}


def _pod(path: str, node: str, annotations: dict[str, str] | None = None) -> dict[str, Any]:
    namespace, name = path.split("/")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
        "spec": {
            "nodeName": node,
            "containers": [{"name": name, "ports": [{"containerPort": 80}]}],
        },
    }


def _together(*manifests: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "List", "items": manifests}


def _heading(text: str, command: str = "") -> None:
    click.secho(f"\n{text}", bold=True)
    if command:
        click.secho(f"$ {command}", fg="cyan")


def _expect(truth: object, otherwise: str) -> None:
    if not truth:
        raise RyushiftError(f"the demo went wrong: {otherwise}")


def _show_vnids(lab: Lab, tenants: int) -> None:
    items = lab.api.get("/v1/vnids")["items"]
    columns = ("vnid", "pods", "namespaces")
    print_table(columns, ([item[column] for column in columns] for item in items))
    _expect(len(items) == tenants, f"there should be {tenants} VNIDs")


def _show_matrix(lab: Lab, tenants: list[set[str]]) -> None:
    """Ping every pair. Those within one of `tenants` should answer, and `default` always."""
    from ryu_apps.lab.handle import Probe

    pairs = list(permutations(_PODS, 2))
    answers = lab.probe_all([Probe(*pair) for pair in pairs], timeout=2)
    passed = {pair: answer.answered for pair, answer in zip(pairs, answers, strict=True)}
    marks = {True: click.style("yes", "green"), False: click.style("no ", "red"), None: "-  "}
    click.secho(f"{'from / to':26}{''.join(f'{to:11}' for to in _PODS)}", bold=True)
    for pod, node in _PODS.items():
        row = (" " * 8).join(marks[passed.get((pod, to))] for to in _PODS)
        click.echo(f"{pod} ({node})".ljust(26) + row)
    for (source, destination), answered in passed.items():
        namespaces = {source.split("/")[0], destination.split("/")[0]} - {"default"}
        allowed = any(namespaces <= tenant for tenant in tenants)
        _expect(answered == allowed, f"{source} should{' not' * answered} reach {destination}")


def _show_drop(lab: Lab) -> None:
    from ryu_apps.cli.trace import trace_lines

    trace = lab.api.get("/v1/trace", from_="red/web", to="blue/db")
    click.echo("\n".join(trace_lines(trace)))
    _expect(trace["verdict"] == "dropped", "the trace should end in a drop")


def _show_learning(lab: Lab) -> None:
    guest = {"ryushift.io/mac": "learn", "ryushift.io/routes": "gateway"}
    lab.apply(_together(_pod("red/vm-1", "node-1", guest), _pod("red/vm-2", "node-3", guest)))
    address = lab.address("red/vm-2")
    click.echo(f"Two new pods keep their MACs to themselves. red/vm-1 pings red/vm-2, {address}.")
    click.echo("The controller holds the packet, asks by ARP, and learns the answer:")
    _expect(not lab.api.get("/v1/mac-bindings", ip=address)["items"], "the MAC was known before")

    ping = lab.run("red/vm-1", "ping", "-n", "-c1", "-W5", address)
    _expect(ping.returncode == 0, "the first ping was lost")
    click.echo(ping.stdout.splitlines()[1])
    bindings = lab.api.get("/v1/mac-bindings", ip=address)["items"]
    columns = ("ip", "mac", "node", "source")
    print_table(columns, ([binding[column] for column in columns] for binding in bindings))
    real = lab.run("red/vm-2", "cat", "/sys/class/net/eth0/address").stdout.split()
    _expect([binding["mac"] for binding in bindings] == real, "the pod's MAC was not learned")


def _tour(lab: Lab) -> None:
    _heading("1. Each namespace has a VNID. 0 is global.", "ryushift vnids")
    _show_vnids(lab, tenants=4)
    _heading("2. Who reaches whom, by real pings over VXLAN")
    _show_matrix(lab, [{"red"}, {"blue"}, {"green"}])
    _heading("3. Why red cannot reach blue", "ryushift trace red/web blue/db")
    _show_drop(lab)
    _heading("4. A MAC is learned by put_arp")
    _show_learning(lab)
    _heading("5. Two tenants are joined, live", "ryushift vnids join blue --to red")
    lab.api.join("blue", to="red")
    _show_vnids(lab, tenants=3)
    click.echo()
    _show_matrix(lab, [{"red", "blue"}, {"green"}])
    click.secho("\nEverything was as it should be.", fg="green")


@click.command()
def demo() -> None:
    """A tour of a three-node tenant network. On a terminal it ends at Mininet's prompt."""
    from ryu_apps.lab.launch import NewLab

    cluster = _together(_MULTITENANT, *(_pod(*placed) for placed in _PODS.items()))
    interactive, started = sys.stdin.isatty() and sys.stdout.isatty(), time.monotonic()
    name = "demo" if interactive and not registry.running("demo") else None
    with progress("Starting a controller, and an Open vSwitch for each node"):
        lab = NewLab(cluster, name, usual_ports=interactive)
    with lab:
        click.echo(f"The lab is up: {contents(lab)}, in {time.monotonic() - started:.1f} s.")
        _tour(lab)
        if interactive:
            from ryu_apps.lab.prompt import open_prompt

            click.echo(
                f"\nThe lab is yours, and so is the API: curl {lab.api.url}/v1/vnids\n"
                "Try `pingall`, `red/web curl blue/db`, `dpctl dump-flows`. `exit` ends it all."
            )
            open_prompt(lab)
