"""The cases of np-guard's netpol-analyzer give the connections that it expects."""

import json
import re
from collections import defaultdict
from ipaddress import ip_address
from pathlib import Path

import pytest

from ryu_apps.analysis.reach.names import is_cidr
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission.admit import load
from ryu_apps.state.resource import every
from ryu_apps.state.spans import EVERY_PORT, address_span, merged, pieces, without
from tests.support.manifests import resource, text

CASES = Path(__file__).parents[4] / "shared/data/network-policy"
NAMES = sorted(path.parent.name for path in CASES.glob("*/expected.txt"))
LINE = re.compile(r"(\S+) => (\S+) : (.*)")

pytestmark = pytest.mark.skipif(not NAMES, reason="../shared/data/network-policy is absent")


def files(case, folder):
    """That analyser's ipBlocks never match a pod, so the pods get a range that none allows."""
    arguments = [CASES / case / "manifests"]
    if "ipblock" in case:
        cidr = "100.64.0.0/14" if "with-ipblock" in case else "10.128.0.0/14"
        ranges = [{"CIDR": cidr, "hostSubnetLength": 9}]
        network = resource(
            "network.openshift.io/v1", "ClusterNetwork", "default", clusterNetworks=ranges
        )
        arguments.append(folder / "network.json")
        arguments[-1].write_text(text(network))
    return arguments


def ports(words):
    if words == "All Connections":
        return {protocol: [EVERY_PORT] for protocol in ("tcp", "udp", "sctp")}
    found = {}
    for protocol, spans in re.findall(r"([A-Z]+) ([\d,-]+)", words):
        ends = (span.split("-") for span in spans.strip(",").split(","))
        found[protocol.lower()] = merged((int(span[0]), int(span[-1])) for span in ends)
    return found


def expected(case):
    """By workload or span of addresses at each end, and by protocol."""

    def end(name):
        if not name.endswith("[External]"):
            return name
        return tuple(int(ip_address(one)) for one in name.removesuffix("[External]").split("-"))

    lines = LINE.findall((CASES / case / "expected.txt").read_text())
    return [(end(a), end(b), *allowed) for a, b, words in lines for allowed in ports(words).items()]


def their_names(paths):
    """They name a pod by its nearest owner."""
    for pod in load(paths)[0].find(every(Pod)):
        if pod.status.port:
            owner = next(iter(pod.metadata.owner_references), pod.key)
            yield pod.key.path, f"{pod.namespace}/{owner.name}[{owner.kind}]"


def assert_as_expected(case, paths, report):
    names, excluded = dict(their_names(paths)), [*map(address_span, report["excluded"])]
    ours = [
        (a, b, item["protocol"], [(item["port"], item["endPort"])])
        for item in report["items"]
        for a in report["groups"][item["from"]]
        for b in report["groups"][item["to"]]
        if all(one in names or (is_cidr(one) and ":" not in one) for one in (a, b))
    ]
    ours = [
        (*(address_span(one) if is_cidr(one) else one for one in line[:2]), *line[2:])
        for line in ours
    ]
    theirs = expected(case)
    spans = [end for line in (*ours, *theirs) for end in line[:2] if isinstance(end, tuple)]
    outside = [one for one in pieces((0, 2**32 - 1), spans) if any(without([one], excluded))]

    def spelled_out(lines, pods_called):
        def ends(end):
            if isinstance(end, str):
                return pods_called(end)
            return [piece for piece in outside if end[0] <= piece[0] <= end[1]]

        found = defaultdict(list)
        for source, to, protocol, allowed in lines:
            for a, b in ((a, b) for a in ends(source) for b in ends(to)):
                if names.get(a, a) != names.get(b, b):
                    found[a, b, protocol] = merged([*found[a, b, protocol], *allowed])
        return found

    wanted = spelled_out(theirs, lambda name: [pod for pod in names if names[pod] == name])
    assert spelled_out(ours, lambda pod: [pod]) == wanted
    return names


@pytest.mark.parametrize("case", NAMES)
def test_a_case_gives_its_expected_connections(case, ryushift, tmp_path):
    paths = files(case, tmp_path)
    done = ryushift("reach", "-ojson", "--by=workload", *(f"-f{path}" for path in paths))
    assert_as_expected(case, paths, json.loads(done.stdout))


@pytest.mark.parametrize("case", NAMES)
def test_with_host_network_turned_off_no_workload_is_left_out(case, ryushift, tmp_path):
    """That analyser treats such pods as ordinary ones, and one case has no others."""
    original, *more = files(case, tmp_path)
    (copy := tmp_path / "manifests").mkdir()
    for path in original.iterdir():
        (copy / path.name).write_text(
            re.sub(r'(hostNetwork"?: )true', r"\1false", path.read_text())
        )
    done = ryushift("reach", "-ojson", "--by=workload", *(f"-f{path}" for path in (copy, *more)))
    names = assert_as_expected(case, [copy, *more], json.loads(done.stdout))
    named = {end for line in expected(case) for end in line[:2] if isinstance(end, str)}
    assert named
    assert named <= set(names.values())


@pytest.mark.usefixtures("lab_machine")
@pytest.mark.parametrize("case", ["onlineboutique_workloads", "ipblockstest"])
def test_real_connections_agree(case, ryushift, tmp_path):
    paths = files(case, tmp_path)
    done = ryushift("reach", "--live", "-ojson", "--by=workload", *(f"-f{one}" for one in paths))
    assert re.search(r"\d{3} real connections were tried", done.stderr)
    assert_as_expected(case, paths, json.loads(done.stdout))
