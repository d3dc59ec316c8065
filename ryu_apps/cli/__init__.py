"""The `ryushift` command. Each subcommand is imported only when it is run, to start quickly."""

from __future__ import annotations

import os
import signal
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from ryu_apps import __version__, settings
from ryu_apps.cli.output import complain
from ryu_apps.errors import RyushiftError
from ryu_apps.memory import tune_collector

# Each is the click command of that name in the module of that name.
COMMANDS = {
    "Run a network": {
        "demo": "Start a three-node lab and show what it does.",
        "lab": "Start, enter and stop a Mininet lab.",
        "controller": "Run the controller in the foreground.",
        "node": "Make this machine a node, or undo that.",
        "kubernetes": "Install ryushift as a Kubernetes cluster's network.",
        "doctor": "Say what this machine lacks, and how to get it.",
    },
    "Change it": {
        "apply": "Create or update resources from manifests.",
        "delete": "Delete a resource.",
        "vnids": "List tenants' VNIDs; join, isolate or make them global.",
        "export": "Print manifests that recreate the cluster.",
        "migrate": "Turn an OpenShift SDN export into OVN-Kubernetes' kinds.",
    },
    "Understand it": {
        "get": "List resources, switches or MAC bindings.",
        "check": "Validate manifests, and lint their policies.",
        "flows": "Print a node's flows.",
        "lflows": "Print the logical flows of OVN's networks.",
        "trace": "Follow one packet, table by table.",
        "reach": "Show who can reach whom.",
        "explain": "Explain a flow dump, or trace a packet through it.",
    },
    "Boot servers": {
        "clouds": "Print a clouds.yaml for the openstack client.",
        "image": "Build the tiny guest image.",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in (names := self.list_commands(ctx)):
            command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
            return command
        if not ctx.resilient_parsing:
            from difflib import get_close_matches

            hint = "".join(f" Did you mean '{x}'?" for x in get_close_matches(cmd_name, names, 1))
            ctx.fail(f"No such command '{cmd_name}'.{hint}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:10}", summary) for name, summary in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        tune_collector()
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except RyushiftError as error:
            _fail(str(error), error.exit_code)
        except KeyboardInterrupt:
            # From 3.13 on, Python reports the errors of closing objects that were left half made.
            sys.unraisablehook = lambda _: None
            sys.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            # Python would complain when it flushes the rest on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except OSError as error:
            _fail(str(error), 1)
        except Exception as error:
            _fail(f"{error!r}\nThis is a bug in ryushift; RYUSHIFT_DEBUG=1 shows where.", 1)


def _fail(message: str, exit_code: int) -> NoReturn:
    if settings.DEBUG.text:
        sys.excepthook(*sys.exc_info())
    complain(message)
    sys.exit(exit_code)


@click.group(
    "ryushift",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Commands ask the controller at RYUSHIFT_URL, else the running lab's, else the one at"
    " http://127.0.0.1:8080. With -f FILE, flows, trace and reach need none.",
)
@click.version_option(__version__, message="ryushift %(version)s")
def main() -> None:
    """OpenShift's tenant network on real Open vSwitch. New here? Run `ryushift demo`."""
