"""`ryushift controller`"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import click

from ryu_apps import settings
from ryu_apps.cli.options import cluster_options, skip_unsupported_option
from ryu_apps.errors import InvalidError

# Those of Ryu's options that take no value, so that the word after one stands for itself.
_FLAG = re.compile(
    "--(no)?(verbose|version|enable-debugger|use-stderr|use-syslog"
    "|observe-links|install-lldp-flow|explicit-drop)"
)
_MODULE = re.compile(r"\w+(\.\w+)+")


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[FILE]... [RYU OPTIONS]")
@click.option(
    "--store",
    metavar="URL",
    help="Share the cluster with other controllers: etcd://HOST:PORT[,HOST:PORT...][/NAME].",
)
@cluster_options("Follow this Kubernetes cluster, in place of files and a store.")
@click.option("--in-cluster", is_flag=True, help="Follow the cluster of the pod that this runs in.")
@click.option("--unit", is_flag=True, help="Print a systemd unit for the controller, and end.")
@skip_unsupported_option
def controller(
    words: tuple[str, ...],
    store: str | None,
    kubeconfig: str | None,
    context: str | None,
    in_cluster: bool,
    unit: bool,
    skip_unsupported: bool,
) -> None:
    """Run the controller in the foreground, as `ryu-manager ryu_apps.controller` does.

    Each FILE is a file or folder of manifests. With none, the controller carries on from its
    store in RYUSHIFT_HOME. Ryu's own options work (-h lists them), as do other apps' names.

    \b
    ryushift controller topologies/multitenant.yaml
    ryushift controller --kubeconfig ~/.kube/config
    ryushift controller --wsapi-port 8081 --ofp-tcp-listen-port 6654 ryu.app.ofctl_rest
    """
    files, for_ryu = split_words(words)
    given = {
        settings.TOPOLOGY: os.pathsep.join(files) or None,
        settings.STORE: store,
        settings.KUBECONFIG: kubeconfig,
        settings.CONTEXT: context,
        settings.IN_CLUSTER: "1" if in_cluster else None,
        settings.SKIP_UNSUPPORTED: "1" if skip_unsupported else None,
    }
    if unit:
        from ryu_apps.node.host import service  # the model is slow to import

        if words or any(given.values()):
            raise InvalidError("--unit stands alone; the unit says where its settings go")
        click.echo(service.unit("controller"), nl=False)
        return
    environment = os.environ | {one.name: text for one, text in given.items() if text is not None}
    # A fresh interpreter, since eventlet has to patch the standard library before it is used.
    os.execve(sys.executable, [sys.executable, "-m", "ryu_apps.controller", *for_ryu], environment)


def split_words(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The manifests, and the rest. Ryu needs its apps together, so they come after its options."""
    files: list[str] = []
    options: list[str] = []
    apps: list[str] = []
    words = [word for word in words if word not in ("-f", "--file")]
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("--") and "=" not in before and not _FLAG.fullmatch(before)
        if is_value or re.match("-.", word):
            options.append(word)
        elif _is_app(word):
            apps.append(word)
        elif os.pathsep in word:
            raise InvalidError(f'{word}: the path of a start-up file cannot hold "{os.pathsep}"')
        else:
            files.append(word)
    return files, options + apps


def _is_app(word: str) -> bool:
    path = Path(word)
    if path.suffix in (".yaml", ".yml", ".json"):
        return False
    return path.suffix == ".py" or (bool(_MODULE.fullmatch(word)) and not path.exists())
