"""`ryushift reach`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import msgspec

from ryu_apps.analysis.reach.differences import differences
from ryu_apps.analysis.reach.live import Attempt, tried
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import changes
from ryu_apps.analysis.reach.reach import reach as traced
from ryu_apps.analysis.reach.report import Ends, Report
from ryu_apps.analysis.reach.saved import read_report
from ryu_apps.analysis.reach.stand_ins import has_ends
from ryu_apps.cli import reach_forms
from ryu_apps.cli.connection import connect
from ryu_apps.cli.inputs import Inputs, input_options
from ryu_apps.cli.options import MANIFESTS, files_option, output_option
from ryu_apps.cli.output import progress
from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.kinds import from_manifest
from ryu_apps.sources.admission.admit import apply
from ryu_apps.state.cluster import Cluster, Draft

_FILTER = (
    "Only {} this namespace, workload, logical port, switch, port group or external host,"
    ' an end such as "(dns)", or "outside". Repeatable.'
)


@click.command()
@click.option(
    "--protocol",
    type=click.Choice(["tcp", "udp", "sctp", "icmp"], case_sensitive=False),
    help="By default tcp if there is a port, and otherwise tcp, udp and sctp.",
)
@click.option(
    "-p",
    "--port",
    "ports",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    multiple=True,
    help="Only this port. Repeatable. With none, the allowed ranges are shown.",
)
@click.option("-6", "--ipv6", is_flag=True, help="Between logical ports, over IPv6.")
@click.option("--from", "clients", metavar="NAME", multiple=True, help=_FILTER.format("from"))
@click.option("--to", "servers", metavar="NAME", multiple=True, help=_FILTER.format("to"))
@click.option(
    "--against",
    type=MANIFESTS,
    metavar="FILE",
    multiple=True,
    help="Show only what applying these manifests would open and close. Repeatable.",
)
@click.option("--replace", is_flag=True, help="The --against files are the whole new state.")
@click.option(
    "--expect",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Fail, showing the difference, unless the result is this one, saved by -o json or csv.",
)
@click.option(
    "--live",
    is_flag=True,
    help="Make real connections in the running lab or, with -f, in one started for the purpose.",
)
@click.option(
    "--by",
    type=click.Choice(["pod", "workload"]),
    default="pod",
    help="What the ends are in json and csv. The other forms always show workloads.",
)
@files_option()
@input_options
@output_option("list", "csv", "markdown", "mermaid", default="matrix")
def reach(
    protocol: str | None,
    ports: tuple[int, ...],
    ipv6: bool,
    clients: tuple[str, ...],
    servers: tuple[str, ...],
    against: Sequence[str],
    replace: bool,
    expect: Path | None,
    live: bool,
    by: Ends,
    files: Sequence[str],
    inputs: Inputs,
    output: str,
) -> None:
    """Show who can connect to whom, or what a change would open and close."""
    if replace and not against:
        raise click.UsageError("--replace needs --against FILE")
    if against and (live or expect):
        raise click.UsageError("--against goes with neither --live nor --expect")
    if "-" in files and (live or "-" in against):
        raise click.UsageError("standard input can be read only once; give -f a file")
    if live and inputs.is_live:
        raise click.UsageError("--live makes its connections in a lab, so takes no --kubeconfig")
    is_offline = inputs.are_given(files, against)
    question = Question(protocol, ports, clients, servers, ipv6, is_offline, inputs.platform)
    cluster, notices = None, list[str]()
    if is_offline:
        cluster, notices, _ = inputs.load(files, quiet=True)
    elif against or inputs.platform:
        cluster = _controllers_cluster()

    if cluster and against:
        effect = _effect(cluster, inputs, against, question, prune=replace)
        reach_forms.print_changes(_noting(notices, effect), output, by)
        return

    if cluster and is_offline:
        _refuse_empty(files, notices, cluster)
    saved = read_report(expect, by) if expect else None
    with progress("Tracing"):
        predicted = traced(cluster, question) if cluster else _asked(question)
    report = predicted = _noting(notices, predicted)
    if live:
        with progress("Connecting in the lab"):
            report = _live(predicted, question, files, inputs)
    unexpected = None if saved is None else differences(saved, report)
    if unexpected is None:
        reach_forms.print_report(report, question, output, by)
    else:
        reach_forms.print_changes(unexpected, output, by)
    if live and (surprises := differences(predicted, report)).items:
        lines = click.unstyle("\n".join(reach_forms.change_lines(surprises)))
        raise RyushiftError(f"real connections differ from the traces:\n{lines}")
    if unexpected and unexpected.items:
        raise RyushiftError(f"the result differs from {expect}")


def _asked(question: Question) -> Report:
    query = {
        "protocol": question.protocol,
        "port": question.ports,
        "from": question.sources,
        "to": question.destinations,
        "ipv6": question.ipv6 or None,
        "by": "workload",
    }
    return msgspec.json.decode(connect().request("GET", "/v1/reach", query), type=Report)


def _controllers_cluster() -> Cluster:
    """A watch begins with the whole cluster."""
    return Cluster(from_manifest(event["object"]) for event in next(connect().watch())["changes"])


def _noting(notices: list[str], report: Report) -> Report:
    """The report, with the notices about its input too."""
    return msgspec.structs.replace(report, notices=list(dict.fromkeys([*notices, *report.notices])))


def _refuse_empty(files: Sequence[str], notices: list[str], *states: Cluster) -> None:
    """With nothing to connect, any answer would pass for a closed network."""
    if not any(map(has_ends, states)):
        kinds = {key.kind for one in states for key in one.resources if key.namespace}
        found = f", only {', '.join(sorted(kinds))}" if kinds else ""
        names = ", ".join("stdin" if file == "-" else file for file in files)
        hint = "; add the pods or Deployments with another -f FILE" * bool(files)
        problem = f"{names or 'the cluster'}: no workload{found}{hint}"
        raise InvalidError("\n  ".join([problem, *notices]))


def _effect(
    before: Cluster, inputs: Inputs, files: Sequence[str], question: Question, *, prune: bool
) -> Report:
    draft = Draft(before)
    apply(draft, inputs.read(files, is_change=True), prune=prune)
    with progress("Tracing"):
        after = before.copy()
        after.apply(draft.changes())
        _refuse_empty(files, draft.notices, before, after)
        return _noting(draft.notices, changes(before, after, question))


def _live(report: Report, question: Question, files: Sequence[str], inputs: Inputs) -> Report:
    from ryu_apps.lab.handle import Lab, Probe  # the lab is slow to import
    from ryu_apps.lab.launch import NewLab

    def connect_all(attempts: Sequence[Attempt]) -> list[bool]:
        probes = (
            Probe(one.source, one.to, one.port, one.protocol, ipv6=question.ipv6)
            for one in attempts
        )
        return [answer.answered for answer in lab.probe_all(probes)]

    with ExitStack() as started:
        if files:
            lab: Lab = started.enter_context(NewLab(inputs.for_a_lab(files), allow_commands=False))
        else:
            lab = Lab.attach()
        return tried(report, question, connect_all)
