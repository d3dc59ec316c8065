"""`ryushift node`"""

from __future__ import annotations

import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ryu_apps.cli.options import output_option
from ryu_apps.cli.output import print_json, print_notices, print_table, printable, progress, remark
from ryu_apps.home import home, known_token
from ryu_apps.node.bridges import KERNEL
from ryu_apps.node.cni.folders import Folders
from ryu_apps.node.host import attachments, membership, service
from ryu_apps.node.host.reconciler import NodeReconciler
from ryu_apps.node.host.record import NodeRecord, joined, require_root
from ryu_apps.node.host.survey import DATAPATHS, Wishes
from ryu_apps.node.host.switch import devices

_FILE = click.Path(exists=True, dir_okay=False)
_FOLDERS = Folders()
_TOKEN_FILE = Path("/var/run/secrets/ryushift/token")


def _path_option(name: str, default: Path | None, words: str) -> Callable[[Any], Any]:
    kind = click.Path(path_type=Path, resolve_path=name.endswith("folder"))
    return click.option(name, type=kind, default=default, show_default=True, help=words)


@click.group()
def node() -> None:
    """Make this machine a node, or undo that. These need root, and a running Open vSwitch.

    \b
    ryushift node join https://10.0.0.1:8080 --cacert ca.crt --cert host-1.crt --key host-1.key
    ip netns add web && ryushift node attach web red/web
    ryushift node leave

    To create or delete a node or a pod, they need the controller's token in RYUSHIFT_TOKEN.
    """
    # So that a command which is told to end undoes what it has half done.
    for result in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(result) == signal.SIG_DFL:
            signal.signal(result, lambda number, _: sys.exit(128 + number))


@node.command()
@click.argument("url")
@click.option("--cacert", type=_FILE, help="The authority's certificate. Or RYUSHIFT_CACERT.")
@click.option("--cert", type=_FILE, help="This node's certificate. Or RYUSHIFT_CERT.")
@click.option("--key", type=_FILE, help="Its key. Or RYUSHIFT_KEY.")
@click.option("--name", default="", help="The default is the certificate's, or the host's.")
@click.option("--address", default="", help="For tunnels. The default is the one facing URL.")
@click.option(
    "--datapath", type=click.Choice(list(DATAPATHS)), help="The default is the kernel's, if any."
)
@click.option("--servers", is_flag=True, help="Run servers too. Their commands run here as root.")
def join(
    url: str, name: str, address: str, datapath: str | None, servers: bool, **files: str | None
) -> None:
    """Join the controller at URL, or several with commas between. Returns once the node works.

    The certificates stay in use where they are. Join again to change them, or the controllers.
    """
    os.environ.update({f"RYUSHIFT_{kind.upper()}": path for kind, path in files.items() if path})
    with progress("Joining"):
        wishes = Wishes(url, name, address, datapath or "", servers)
        record = membership.join(wishes, known_token(home()))
    click.echo(printable(f"This machine is {_described(record)}."))
    if not service.has_systemd():
        remark("There is no systemd here: after a reboot, start `ryushift node run`.")


@node.command()
@click.argument("netns")
@click.argument("name", metavar="NS/POD")
def attach(netns: str, name: str) -> None:
    """Plug a network namespace in as a pod, which is created if need be, or as a logical port.

    NETNS is a name from `ip netns list`, or a path such as /proc/PID/ns/net. It gets an eth0.
    """
    plug = attachments.attach(netns, name, known_token(home()))
    addresses = " and ".join(plug.addresses) or "an address from DHCP"
    names = "".join(f" Its name server is {server}." for server in plug.name_servers[:1])
    click.echo(printable(f"{netns} is {name}, with {addresses}.{names}"))


@node.command()
@click.argument("name", metavar="NS/POD")
def detach(name: str) -> None:
    """Unplug a pod or a logical port. A pod that `attach` created is deleted."""
    print_notices(filter(None, [attachments.detach(name, known_token(home()))]))
    click.echo(printable(f"{name} is detached."))


@node.command()
@output_option(default="text")
def status(output: str) -> None:
    """Say whether the node works, and what is attached. Exits with 1 if it has trouble."""
    record, trouble, present = joined(), service.trouble(), devices()
    if not service.pid():
        trouble = "its agent is not running; join again, or start `ryushift node run`"
    elif trouble is None:
        trouble = f"its agent is waiting for {record.url}"
    attached = [
        {"name": name, "netns": one.network, "port": one.port, "present": one.port in present}
        for name, one in sorted(record.attachments.items())
    ]
    if output == "json":
        about = {"node": record.fabric.node, "address": record.fabric.address, "url": record.url}
        print_json({**about, "datapath": _datapath(record), "error": trouble, "items": attached})
    else:
        click.echo(printable(f"This machine is {_described(record)}."))
        click.echo(printable(f"It has trouble: {trouble}" if trouble else "It works."))
        click.echo(printable(f"Its log: {service.log_place()}"))
        if attached:
            print_table(list(attached[0]), [list(one.values()) for one in attached])
    sys.exit(bool(trouble))


@node.command()
@click.option("--force", is_flag=True, help="Destroy any servers and volumes that are here.")
def leave(force: bool) -> None:
    """Undo all that `join` and `attach` did, to this machine and to the cluster."""
    record, notices = membership.leave(known_token(home()), force=force)
    print_notices(notices)
    click.echo(printable(f"This machine is no longer {record.fabric.node}."))


@node.command()
def run() -> None:
    """Run the node's agent in the foreground, as an init system wants it. `join` starts it."""
    _become_daemon()
    record = joined()
    with service.sole_keeper():
        NodeReconciler(record).run()


@node.command()
@_path_option("--run-folder", _FOLDERS.run, "For its database and sockets.")
@click.option(
    "--datapath", type=click.Choice(list(DATAPATHS)), help="The default is the kernel's, if any."
)
def switch(run_folder: Path, datapath: str | None) -> None:
    """Run Open vSwitch in the foreground, as Kubernetes' ryushift-switch pods do."""
    from ryu_apps.node.cni.daemons import run_open_vswitch

    require_root()
    run_open_vswitch(Folders(run=run_folder), datapath or "")


@node.command()
@click.option("--name", required=True, help="The Node's.")
@click.option("--kubeconfig", type=_FILE, help="The default is the pod's service account.")
@_path_option("--token-file", _TOKEN_FILE, "A service-account token, to trade for a certificate.")
@_path_option("--run-folder", _FOLDERS.run, "That of `node switch`. The plugin calls there.")
@_path_option("--state-folder", _FOLDERS.state, "For the certificate and the pods' addresses.")
@_path_option("--cni-bin-folder", _FOLDERS.cni_bin, "Where the runtime looks for plugins.")
@_path_option("--cni-conf-folder", _FOLDERS.cni_conf, "Where it looks for their configuration.")
@_path_option("--trouble-file", None, "Kept empty while the node works; else it says why not.")
def agent(
    name: str, kubeconfig: str | None, token_file: Path, trouble_file: Path | None, **folders: Path
) -> None:
    """Serve the kubelet as its CNI plugin, as Kubernetes' ryushift-agent pods do."""
    require_root()
    _become_daemon()
    from ryu_apps.sources.kubernetes.server import ApiServer  # says so if the extra is missing

    server = ApiServer.from_kubeconfig(kubeconfig) if kubeconfig else ApiServer.in_cluster()

    from ryu_apps.node.cni.reconciler import KubernetesNode

    places = Folders(**{key.removesuffix("_folder"): path for key, path in folders.items()})
    KubernetesNode(name, server, places, token_file).run(trouble_file)


def _become_daemon() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    for result in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(result, signal.SIG_DFL)  # it has nothing to undo, and threads that never end


def _datapath(record: NodeRecord) -> str:
    return "kernel" if record.fabric.datapath == KERNEL else "userspace"


def _described(record: NodeRecord) -> str:
    name, address = record.fabric.node, record.fabric.address
    return f"{name} of {record.url}, at {address}, on the {_datapath(record)} datapath"
