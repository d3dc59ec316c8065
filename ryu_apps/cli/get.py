"""`ryushift get`"""

from __future__ import annotations

from typing import Any

import click

from ryu_apps.cli.columns import Columns, columns_of
from ryu_apps.cli.connection import connect
from ryu_apps.cli.options import namespace_option, output_option
from ryu_apps.cli.output import print_json, print_table, progress, remark
from ryu_apps.cli.paths import resource_path
from ryu_apps.cli.yaml_text import yaml_text
from ryu_apps.errors import InvalidError

# Lists that are not of resources: the plural for each name, and the field that NAME filters by.
_LISTS = {
    **dict.fromkeys(("switches", "switch"), ("switches", "node")),
    **dict.fromkeys(("mac-bindings", "mac-binding", "bindings"), ("mac-bindings", "ip")),
    **dict.fromkeys(("datapath-bindings", "datapaths", "datapath"), ("datapath-bindings", "name")),
    **dict.fromkeys(("port-bindings", "port-binding"), ("port-bindings", "name")),
    **dict.fromkeys(("controllers", "controller"), ("controllers", "name")),
    **dict.fromkeys(("agents", "agent"), ("agents", "node")),
}


@click.command()
@click.argument("kind")
@click.argument("name", required=False)
@namespace_option("Only this namespace; without it, lists cover all.")
@click.option("-A", "--all-namespaces", is_flag=True, hidden=True, expose_value=False)
@output_option("yaml")
def get(kind: str, name: str | None, namespace: str | None, output: str) -> None:
    """List resources of one KIND, or show the one called NAME.

    KIND is a kind, its plural or its short name (pods, nodes, namespaces, svc, netpol,
    hostsubnets, logicalports, acls, servers and so on), or else switches, agents, controllers,
    mac-bindings, datapath-bindings or port-bindings.

    \b
    ryushift get pods
    ryushift get pod red/web -o yaml
    ryushift get switches
    """
    with progress("Asking the controller"):
        plural, reply = _ask(kind, name, namespace)
    if output == "json":
        print_json(reply)
    elif output == "yaml":
        _print_yaml(reply, resources=kind.lower() not in _LISTS)
    elif items := reply.get("items", [reply]):
        _print_items(columns_of(plural), _with_subnets(items) if plural == "nodes" else items)
    else:
        remark(f"No {plural}{f' in the namespace {namespace}' if namespace else ''}.")


def _ask(word: str, name: str | None, namespace: str | None) -> tuple[str, Any]:
    if word.lower() in _LISTS:
        plural, field = _LISTS[word.lower()]
        if namespace:
            raise InvalidError(f"{plural} belong to no namespace")
        items = connect().get(f"/v1/{plural}")["items"]
        return plural, {"items": [item for item in items if name in (None, item[field])]}
    if word.lower() in ("vnid", "vnids", "flow", "flows", "lflow", "lflows"):
        raise InvalidError(f"that is a command of its own: ryushift {word.lower().rstrip('s')}s")

    from ryu_apps.kinds import kind_named
    from ryu_apps.resources.fields import suggestion

    if hint := suggestion(word, _LISTS, 0.8):
        raise InvalidError(f'there is no kind "{word}"{hint}')
    kind = kind_named(word)
    if name is not None:
        return kind.plural, connect().get(resource_path(kind, name, namespace))
    within = namespace if kind.namespaced else None
    return kind.plural, connect().get(f"/v1/{kind.plural}", namespace=within)


def _with_subnets(nodes: list[Any]) -> list[Any]:
    """What was allocated to a node is in its HostSubnet."""
    subnets = {one["metadata"]["name"]: one for one in connect().get("/v1/hostsubnets")["items"]}
    return [node | {"hostSubnet": subnets.get(node["metadata"]["name"])} for node in nodes]


def _print_items(columns: Columns, items: list[Any]) -> None:
    print_table(list(columns), ([cell(item) for cell in columns.values()] for item in items))


def _print_yaml(reply: dict[str, Any], *, resources: bool) -> None:
    """Resources come as a Kubernetes List, which `apply` takes back."""
    if resources and "items" in reply:
        reply = {"apiVersion": "v1", "kind": "List", **reply}
    click.echo(yaml_text(reply), nl=False)
