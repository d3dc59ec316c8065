"""Upstream's conformance cases for admin policies, replayed by trace, by reach and by packets."""

import json
import re
from contextlib import closing
from itertools import groupby
from pathlib import Path

import pytest

from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.trace import trace
from ryu_apps.lab.handle import Probe
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from tests.support.calls import PATIENCE
from tests.support.cluster_policies import as_alpha_2
from tests.support.manifests import text
from tests.support.waiting import eventually
from tests.support.writing import State, manifests

FILE = Path(__file__).parents[4] / "shared/data/admin-policy/conformance-v0.1.5.json"
PROBES = 271
SILENCE_SECONDS = 0.15

pytestmark = pytest.mark.skipif(not FILE.exists(), reason="../shared/data/admin-policy is absent")


@pytest.fixture(scope="module")
def base():
    return json.loads(FILE.read_text())["base"]


def stages(address_of):
    """Each set of objects that the cases pass through, with the probes that are made under it."""

    def name(one):
        return one["kind"], one["metadata"]["name"]

    for case in json.loads(FILE.read_text())["tests"]:
        case = json.loads(re.sub(r"\$\{(.+?)\}", lambda at: address_of(at[1]), json.dumps(case)))
        objects = {name(one): one for one in case["objects"]}
        steps = (step for step in case["steps"] if "case" not in step)
        for are_probes, run in groupby(steps, lambda step: "allowed" in step):
            if are_probes:
                yield list(objects.values()), list(run)
                continue
            for step in run:
                if "apply" in step:
                    objects[name(step["apply"])] = step["apply"]
                else:
                    del objects[name(step["delete"])]


@pytest.mark.parametrize("version", [dict, as_alpha_2], ids=["v1alpha1", "v1alpha2"])
def test_trace_and_reach_give_every_expected_result(base, version):
    cluster, count = State(*base), 0
    with closing(ShadowBridges(cluster)) as shadows:
        for objects, probes in stages(cluster.pods("ip").get):
            draft = Draft(cluster)
            admit.apply(draft, manifests(*base, *map(version, objects)), prune=True)
            shadows.notice(draft.changes(), cluster.apply(draft.changes()))
            items = list(items_by(reach(cluster, Question()), "pod"))
            for probe in probes:
                source, to, protocol, port, allowed = probe.values()
                traced = trace(shadows, source, to, protocol.lower(), port)
                assert (traced.verdict == "delivered") == allowed, (probe, traced.reason)
                end = to if cluster.one("Pod", to).status.port else "(nodes)"
                case = source, end, protocol.lower()
                spans = [one.span for one in items if (one.source, one.to, one.protocol) == case]
                assert any(first <= port <= last for first, last in spans) == allowed, probe
                count += 1
    assert count == PROBES


def test_real_packets_give_every_expected_result_and_a_denied_probe_times_out(base, start_lab):
    lab, count = start_lab(text(*base)), 0

    def outcomes(probes, allowed, timeout):
        chosen = [one for one in probes if one["allowed"] == allowed]
        made = [Probe(p["from"], p["to"], p["port"], p["protocol"].lower()) for p in chosen]
        return {answer.outcome for answer in lab.probe_all(made, timeout)}

    for objects, probes in stages(lab.address):
        lab.api.apply(text(*base, *objects), prune=True)
        # The datapath's cache follows a bundle by a moment.
        eventually(lambda p=probes: outcomes(p, True, PATIENCE / 4) <= {"answered"})
        eventually(lambda p=probes: outcomes(p, False, SILENCE_SECONDS) <= {"silent"})
        count += len(probes)
    assert count == PROBES
