"""What a write does to all that it leaves out, and who may call other Ryu apps' routes."""

import json
from http.client import HTTPConnection

import pytest

from ryu_apps.errors import InvalidError
from tests.support.controller import RYU_MANAGER, Controller
from tests.support.manifests import network, pod, policy, resource, text
from tests.support.writing import workload


@pytest.fixture
def api():
    with Controller() as controller:
        yield controller.api


def paths(api, plural):
    found = (one["metadata"] for one in api.get(f"/v1/{plural}")["items"])
    return [f"{one.get('namespace', '')}/{one['name']}" for one in found]


def cluster_network(**fields):
    return text(resource("network.openshift.io/v1", "ClusterNetwork", "default", **fields))


def test_what_a_cluster_network_leaves_out_stays(api):
    ranges = [{"CIDR": "172.30.0.0/16", "hostSubnetLength": 8}]
    api.apply(
        cluster_network(clusterNetworks=ranges, serviceNetwork="10.96.0.0/16", vxlanPort=4790)
    )
    api.apply(text(network("multitenant")))
    before = api.get("/v1/clusternetworks/default")
    assert (before["clusterNetworks"], before["vxlanPort"]) == (ranges, 4790)
    assert api.apply(cluster_network())["changed"] == []
    api.apply(cluster_network(serviceNetwork="10.128.0.0/16"))
    assert api.get("/v1/clusternetworks/default") == before | {"serviceNetwork": "10.128.0.0/16"}
    with pytest.raises(InvalidError, match="overlaps serviceNetwork"):
        api.apply(cluster_network(serviceNetwork="172.30.0.0/20"))


def test_a_prune_keeps_to_the_namespace_that_is_given(api):
    api.apply(
        text(pod("red/web"), pod("red/db"), pod("blue/db"), policy("red/a"), policy("blue/a"))
    )
    nodes = paths(api, "nodes")
    api.apply(text(pod("red/web")), prune=True, namespace="red")
    assert paths(api, "pods") == ["blue/db", "red/web"]
    assert paths(api, "networkpolicies") == ["blue/a"]
    assert paths(api, "nodes") == nodes


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_a_restore_brings_back_no_deleted_pod(api, kind):
    api.apply(text(workload(kind, "red/web"), pod("red/other")))
    for path in paths(api, "pods")[1:]:
        api.delete(f"/v1/pods/{path}")
    export = api.get("/v1/export")
    assert api.apply(export)["changed"] == []
    with Controller() as restored:
        restored.api.apply(export)
        assert restored.api.get("/v1/export")["items"] == export["items"]
        assert paths(restored.api, "pods") == ["red/other"]


def test_other_apps_routes_have_the_same_guard_as_ours():
    def status(method, path, **headers):
        connection = HTTPConnection("127.0.0.1", controller.api_port)
        connection.request(method, path, json.dumps({"dpid": 1}) * (method == "POST"), headers)
        return connection.getresponse().status

    with Controller(command=(*RYU_MANAGER, "ryu.app.ofctl_rest")) as controller:
        assert status("GET", "/stats/switches") == 200
        assert status("GET", "/stats/switches", Origin="http://other.example") == 403
        assert status("GET", "/stats/switches", Host="other.example") == 403
        assert status("POST", "/stats/flowentry/add") == 401
        token = f"Bearer {controller.api.token}"
        assert status("POST", "/stats/flowentry/add", Authorization=token) == 404  # no such switch
