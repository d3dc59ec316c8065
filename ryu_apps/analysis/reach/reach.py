"""`reach`: pods are judged by `intent.evaluate`, and logical ports by traces through OVS."""

from __future__ import annotations

from contextlib import closing

from ryu_apps.analysis.reach.logical import LogicalJudge
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reduced_cluster import Pause, reduce_cluster
from ryu_apps.analysis.reach.report import Report
from ryu_apps.analysis.trace.steps import listed
from ryu_apps.analysis.trace.trace import unenforced
from ryu_apps.intent.classes import Class
from ryu_apps.intent.evaluate import Evaluator
from ryu_apps.intent.firewalls import UNANSWERED, unanswered_names
from ryu_apps.resources.dns_names import WITH_DNS_NAMES
from ryu_apps.resources.kubernetes.pods import HOST_PODS
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.spans import cidrs

_PAIRS_BETWEEN_PAUSES = 200


def reach(cluster: Cluster, question: Question, pause: Pause = lambda: None) -> Report:
    """Answer for the cluster as it is now, however it changes during a `pause`.

    Every port counts as plugged in: the question is what policy allows.
    """
    notices = unenforced(cluster)
    if hosted := cluster.count(HOST_PODS("")):
        notices.append(f"hostNetwork pods are left out, since no policy governs them: {hosted}")
    firewalls = cluster.find(WITH_DNS_NAMES())
    if names := sorted({name for one in firewalls for name in unanswered_names(cluster, one)}):
        notices.append(UNANSWERED + listed(names))
    logical, sources, destinations, excluded, networks = reduce_cluster(cluster, question, pause)
    for name in (*question.sources, *question.destinations):
        if not any(name in group.answers_to for group in (*sources, *destinations)):
            notices.append(f'nothing here is called "{name}"')
    groups = {group.name: group for group in (*sources, *destinations)}
    members = {name: group.members for name, group in groups.items()}
    rows, columns = ([group.name for group in end] for end in (sources, destinations))
    report = Report([], members, rows, columns, cidrs(excluded), notices, networks)
    evaluator = Evaluator()
    with closing(LogicalJudge(logical, question, networks, pause)) as judge:
        for index, (source, to) in enumerate(report.pairs()):
            client, server = groups[source].treated_as, groups[to].treated_as
            for protocol in question.protocols:
                if isinstance(client, Class) and isinstance(server, Class):
                    verdicts = question.verdicts(
                        evaluator.between(client, server, protocol.upper())
                    )
                else:
                    verdicts = judge.verdicts(groups[source], groups[to], protocol)
                report.items.extend(question.connections(source, to, protocol, verdicts))
            if index % _PAIRS_BETWEEN_PAUSES == 0:
                pause()
    return report
