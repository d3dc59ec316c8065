"""`ryushift lab`"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ryu_apps import settings
from ryu_apps.cli.options import MANIFESTS, output_option, skip_unsupported_option
from ryu_apps.cli.output import counted, print_json, print_notices, print_table, progress, remark
from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.lab import registry

if TYPE_CHECKING:
    from ryu_apps.lab.handle import Lab

name_option = click.option(
    "--name",
    envvar=settings.LAB.name,
    metavar="NAME",
    help="Which lab, when there are several. Also RYUSHIFT_LAB.",
)


def _attach(name: str | None) -> Lab:
    from ryu_apps.lab.handle import Lab

    return Lab.attach(name)


def contents(running: Lab) -> str:
    """Such as "3 nodes, 12 pods"."""
    kinds = Counter(endpoint.kind for endpoint in running.inventory().endpoints)
    del kinds["underlay"]
    told = (counted(kinds[kind], kind, "switches" * (kind == "switch")) for kind in sorted(kinds))
    return ", ".join(told) or "no nodes"


@click.group()
def lab() -> None:
    """Run a cluster on real Open vSwitch, in Mininet."""


@lab.command()
@click.argument("files", metavar="FILE...", nargs=-1, type=MANIFESTS)
@click.option(
    "--controller",
    metavar="tcp:HOST:PORT",
    help="Use a running controller, whose API is at RYUSHIFT_URL or else on port 8080 of HOST. "
    "Commas separate several.",
)
@click.option(
    "--controllers",
    type=click.IntRange(1, registry.MAX_CONTROLLERS),
    metavar="COUNT",
    help="Start this many controllers, and an etcd for them to share.",
)
@click.option(
    "--app",
    "apps",
    multiple=True,
    metavar="FILE.py",
    help="Run your own Ryu app beside ours: a file, or a module such as ryu.app.ofctl_rest. "
    "Repeatable.",
)
@click.option(
    "--underlay",
    metavar="TOPO",
    help="Join the nodes by a Mininet topology, whose hosts become nodes: tree,2,2 as for "
    "`mn --topo`, or FILE.py[,NAME] as for `mn --custom`.",
)
@click.option(
    "--bare-switches",
    is_flag=True,
    help="Leave the underlay's switches wholly to apps: no MAC learning, no spanning tree.",
)
@click.option(
    "--link",
    default="",
    metavar="tc,SETTINGS",
    help="Shape every link of the underlay, as in tc,bw=10,delay=5ms,loss=1.",
)
@click.option(
    "--allow-commands",
    is_flag=True,
    help="Run the commands that manifests give to pods, ports and servers, now and later.",
)
@name_option
@skip_unsupported_option
def up(
    files: tuple[str, ...],
    controller: str | None,
    controllers: int | None,
    apps: tuple[str, ...],
    underlay: str | None,
    bare_switches: bool,
    link: str,
    allow_commands: bool,
    name: str | None,
    skip_unsupported: bool,
) -> None:
    """Start a lab, and return once traffic flows. It runs until `lab down`."""
    from ryu_apps.lab import machine
    from ryu_apps.lab.commands import commands_in
    from ryu_apps.lab.launch import NewLab, Remote
    from ryu_apps.sources.manifests.checkout import sources

    if apps:  # as in `--app one.py two.py`
        apps += tuple(file for file in files if file.endswith(".py"))
        files = tuple(file for file in files if not file.endswith(".py"))
    if not (files or controller or underlay):
        raise click.UsageError(
            "give a FILE, an --underlay, or a --controller that has a cluster already"
        )
    if controller and controllers:
        raise click.UsageError("--controller uses running ones, and --controllers starts them")
    registry.lab_folder(name := name or registry.DEFAULT_NAME)  # refuses a bad name
    machine.require()
    started, remote = time.monotonic(), Remote.at(controller) if controller else None
    manifests = sources(files)
    if commands := commands_in(manifests, remote, skip_unsupported=skip_unsupported):
        asked = time.monotonic()
        allow_commands = _agreed(commands, allow_commands)
        started += time.monotonic() - asked
    with progress("Starting the lab"):
        new = NewLab(
            manifests,
            name,
            controller=remote,
            apps=apps,
            underlay=underlay,
            bare_switches=bare_switches,
            link=link,
            allow_commands=allow_commands,
            controllers=controllers or 1,
            usual_ports=True,
            skip_unsupported=skip_unsupported or None,
        )
    new.detach()
    print_notices(new.notices)
    click.echo(
        f"Lab {new.record.name} is up: {contents(new)}, in {time.monotonic() - started:.1f} s.\n"
        f"API       {new.record.url}\n"
        f"OpenFlow  {new.record.openflow}"
    )
    if apps:
        remark("`ryushift lab logs` shows what apps print; `ryushift lab restart` reloads them.")


def _agreed(commands: dict[str, str], allowed: bool) -> bool:
    """List the commands that a lab would run, and go on only if the user allows them."""
    remark("The manifests have commands, which run as you and can read and write your files:")
    for owner, command in commands.items():
        remark(f"  {owner}: {json.dumps(command, ensure_ascii=False)}")
    if allowed or (sys.stdin.isatty() and click.confirm("Run them?", err=True)):
        return True
    raise InvalidError("no lab was started; to run these commands, give --allow-commands")


@lab.command("exec")
@name_option
@click.argument("endpoint")
@click.argument("command", nargs=-1, required=True)
def exec_(name: str | None, endpoint: str, command: tuple[str, ...]) -> None:
    """Run COMMAND in a pod, logical port, server, node or external host, and exit with its status.

    Put -- before the command. On a node, ovs-ofctl and its kin reach that node's switch.
    """
    process = _attach(name).popen(endpoint, *command, stdin=None, stdout=None, stderr=None)

    def pass_on(number: int, _: object) -> None:
        # A terminal sends its Ctrl-C to the command as well.
        if number != signal.SIGINT or not _in_foreground():
            process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)
    status = process.wait()
    sys.exit(status if status >= 0 else 128 - status)


def _in_foreground() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


@lab.command()
@name_option
@click.argument("endpoint")
@click.option(
    "-w",
    "--write",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="By default standard output (-), or on a terminal ENDPOINT.pcap.",
)
@click.option("--wireshark", is_flag=True, help="Show the frames in Wireshark as they pass.")
@click.option("-i", "--interface", metavar="NAME", help="Another than eth0, such as a node's tun0.")
@click.option(
    "-c", "--count", type=click.IntRange(1, sys.maxsize), metavar="N", help="Stop after N frames."
)
@click.option("--seconds", type=click.FloatRange(0), metavar="N", help="Stop after N seconds.")
def capture(
    name: str | None,
    endpoint: str,
    write: str | None,
    wireshark: bool,
    interface: str | None,
    count: int | None,
    seconds: float | None,
) -> None:
    """Write a pcap of a host's interface or a node's underlay, until Ctrl-C.

    The endpoint Underlay shows all that passes between the nodes and the external hosts.
    """
    from ryu_apps.cli.pcap import open_destination, record

    if write and wireshark:
        raise click.UsageError("give --write or --wireshark, not both")
    with (
        _attach(name).capture(endpoint, interface) as wire,
        open_destination(endpoint, write, wireshark) as (destination, title),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        announcement = f"Capturing on {wire.device} of {endpoint}, to {title}."
        written = record(islice(wire.frames(seconds), count), destination, announcement)
        lost = wire.count_lost()
        remark(f"{counted(written, 'frame')} captured" + (f", {lost} lost." if lost else "."))


@lab.command()
@name_option
def cli(name: str | None) -> None:
    """Mininet's prompt: try `pingall`, or `NS/POD ping NS/POD`. Leaving it ends nothing."""
    running = _attach(name)
    from ryu_apps.lab.prompt import open_prompt

    open_prompt(running)


@lab.command()
@name_option
@click.argument("one")
@click.argument("other")
@click.argument("change", nargs=-1, required=True, metavar="up|down|plain|SETTINGS")
def link(name: str | None, one: str, other: str, change: tuple[str, ...]) -> None:
    """Change the link between two endpoints, in both directions.

    \b
    ryushift lab link s1 s2 down
    ryushift lab link node-1 Underlay bw=10,delay=5ms,loss=1
    ryushift lab link node-1 Underlay plain
    """
    _attach(name).change_link(one, other, " ".join(change))


@lab.command()
@name_option
@click.option("-f", "--follow", is_flag=True, help="Keep printing, until Ctrl-C or the lab's end.")
def logs(name: str | None, follow: bool) -> None:
    """Print the log of the lab's controller, with its apps' output and tracebacks."""
    record = _attach(name).record
    if not record.processes:
        raise InvalidError(
            f"lab {record.name!r} did not start its controller, and has no log of it"
        )
    following = ["--follow", f"--pid={record.pid}"] * follow
    os.execvp("tail", ["tail", "--lines=+1", *following, *map(str, record.controller_logs)])


@lab.command()
@name_option
def restart(name: str | None) -> None:
    """Restart the lab's controller, which reads its apps anew. Traffic flows meanwhile."""
    running = _attach(name)
    with progress("Restarting the controller"):
        running.restart_controller()
    running.show_app_errors()
    click.echo(f"The controller of lab {running.record.name} has restarted.")


@lab.command()
@name_option
@output_option()
def status(name: str | None, output: str) -> None:
    """Each running lab, with its nodes and hosts."""
    names = [name] if name else [record.name for record in registry.all_running()]
    labs = [_describe(_attach(one)) for one in names or [""]]
    if output == "json":
        print_json({"items": labs})
        return
    for index, one in enumerate(labs):
        click.echo(
            "\n" * bool(index) + f"Lab       {one['name']}\n"
            f"API       {one['url']}{'' if one['controllerAnswers'] else ' (not answering)'}\n"
            f"OpenFlow  {one['openflow']}\n"
            f"Logs      {one['logs']}\n" + _process_line(one["processes"])
        )
        rows = [
            [row["name"], row["kind"], f"{row['ip']} {row['ip6']}".strip(), row["node"]]
            for row in one["endpoints"]
        ]
        print_table(["name", "kind", "address", "node"], rows)
        if one["problem"]:
            remark(f"warning: {one['problem']}")
        if one["appErrors"]:
            remark(one["appErrors"].rstrip())


def _process_line(processes: list[dict[str, Any]]) -> str:
    told = [f"{one['name']} {one['pid'] if one['running'] else 'has ended'}" for one in processes]
    return f"Processes {', '.join(told)}\n" if told else ""


def _is_child(pid: int, parent: int) -> bool:
    """An id that was reused is nobody's to kill."""
    with suppress(OSError):
        return f"PPid:\t{parent}\n" in Path(f"/proc/{pid}/status").read_text()
    return False


def _describe(running: Lab) -> dict[str, Any]:
    answers, problem = False, ""
    try:
        answers = bool(running.api.get("/healthz"))
        running.sync()
    except RyushiftError as error:
        problem = str(error)
    endpoints = sorted(running.inventory().endpoints, key=lambda one: (one.kind, one.name))
    return {
        "name": running.record.name,
        "url": running.record.url,
        "openflow": running.record.openflow,
        "logs": str(running.record.folder),
        "processes": [
            {"name": name, "pid": pid, "running": _is_child(pid, running.record.pid)}
            for name, pid in running.record.processes.items()
        ],
        "controllerAnswers": answers,
        "problem": problem,
        "appErrors": running.app_errors(),
        "endpoints": [
            {"name": one.name, "kind": one.kind, "ip": one.ip, "ip6": one.ip6, "node": one.node}
            for one in endpoints
            if one.kind != "underlay"
        ],
    }


@lab.command()
@name_option
def down(name: str | None) -> None:
    """End a lab, and the controllers that it started."""
    name = name or registry.DEFAULT_NAME
    if registry.running(name):
        _attach(name).down()
        click.echo(f"Lab {name} is down.")
        return
    registry.sweep(name)
    others = ", ".join(record.name for record in registry.all_running())
    remark(f"Lab {name} is not running." + (f" Give --name for: {others}." if others else ""))
