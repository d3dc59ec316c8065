"""`./run kubernetes shell`: the two-node cluster, to try things on."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import click

from tests.kubernetes.rig import images
from tests.kubernetes.rig.cluster import Cluster

WELCOME = f"""\
The cluster is up, and ends with this shell. It has no route out, so pods can use only the images
{images.BUSYBOX}, {images.PYTHON} and {images.RYUSHIFT}.

  kubectl get pods --all-namespaces -o wide
  kubectl create deployment web --replicas 2 --image {images.BUSYBOX} -- httpd -f
  node-1 ip address     # runs a command on that node
"""


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--network",
    type=click.Choice(["networkpolicy", "multitenant", "bridge", "none"]),
    default="networkpolicy",
    show_default=True,
    help="ryushift in one of its modes, CNI's reference plugin, or nothing yet.",
)
@click.argument("command", nargs=-1)
def main(network: str, command: tuple[str, ...]) -> None:
    """Start a two-node cluster, and run COMMAND or a shell with kubectl set up for it."""
    click.echo("Starting a control plane and two nodes…", err=True)
    with Cluster() as cluster:
        try:
            if network == "bridge":
                cluster.install_reference_bridge()
            elif network != "none":
                cluster.install_ryushift("--mode", network)
                cluster.install_dns()
        except AssertionError as error:
            raise click.ClickException(str(error)) from error
        path = os.pathsep.join([str(_write_node_commands(cluster)), os.environ["PATH"]])
        settings = {"KUBECONFIG": str(cluster.kubeconfig), "PATH": path, "PS1": "cluster# "}
        if not command:
            click.echo(WELCOME, err=True)
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the command's
        try:
            status = subprocess.call(command or ["bash", "--norc"], env=os.environ | settings)
        except OSError as error:
            raise click.ClickException(f"cannot run {command[0]}: {error.strerror}") from error
    sys.exit(status)


def _write_node_commands(cluster: Cluster) -> Path:
    (folder := cluster.folder / "bin").mkdir()
    for name, node in cluster.nodes.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(node.entering)} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


if __name__ == "__main__":
    main(prog_name="./run kubernetes shell")
