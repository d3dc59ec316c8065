import json
import sys

import pytest

from ryu_apps.kinds import manifest
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Cluster
from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.manifests import drafted, pod, text
from tests.support.team import local_etcd

RUN = (sys.executable, "-m", "ryu_apps.cli", "controller")


def test_a_cluster_with_a_history_moves_to_etcd_unchanged(ryushift, controller, tmp_path):
    api = controller.api
    api.apply(text(*(pod(f"{name}/p{n}", None) for name in ("ant", "bee", "cat") for n in (1, 2))))
    for path in ("pods/ant/p1", "pods/ant/p2", "namespaces/ant", "pods/bee/p1"):
        api.delete(f"/v1/{path}")
    api.join("bee", to="cat")
    (tmp_path / "cluster.yaml").write_text(ryushift("export").stdout)
    exported = json.loads(ryushift("export", "-o", "json").stdout)
    with (
        local_etcd(tmp_path / "etcd") as etcd,
        Controller(command=[*RUN, "--store", etcd.url, tmp_path / "cluster.yaml"]) as moved,
    ):
        assert f"kept in {etcd.url}" in moved.log
        assert moved.api.get("/v1/export")["items"] == exported["items"]
        for path in ("vnids", "pods", "hostsubnets", "mac-bindings"):
            assert moved.api.get(f"/v1/{path}") == api.get(f"/v1/{path}")
    assert api.apply(exported)["changed"] == []


@pytest.mark.parametrize("topology", sorted(TOPOLOGIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_manifests_of_every_topology_recreate_it(topology):
    original, _ = admit.load([topology])
    stored = sorted(original.resources.values(), key=lambda one: one.key, reverse=True)
    recreated = drafted(Cluster(), *map(manifest, stored))
    assert shown(new for _, _, new in recreated) == shown(stored)


def shown(resources):
    """But for policies' conjunction ids, which never leave a switch."""
    hidden = {"NetworkPolicy": {"status": None}}
    return {one.key: manifest(one) | hidden.get(one.key.kind, {}) for one in resources}
