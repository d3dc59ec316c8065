"""Controllers in a cluster that has our manifests, with only the rights that those give."""

import json
import os
import signal
import subprocess
from base64 import b64decode
from contextlib import ExitStack

import pytest
import urllib3
import yaml

from ryu_apps.errors import ConflictError, UnavailableError
from ryu_apps.install import names
from ryu_apps.loopback import reserve_port
from tests.kubernetes.api import objects
from tests.kubernetes.api.objects import await_pods, following, reaches
from tests.kubernetes.rig import hub
from tests.kubernetes.rig.control_plane import SERVICE_CIDR
from tests.support.user import User
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def ryushift(control_plane):
    with User(KUBECONFIG=str(control_plane.kubeconfig)) as user:
        yield user


@pytest.fixture(scope="module")
def plane(control_plane, ryushift):
    objects.add_node(control_plane, "one", "192.168.7.1", "10.244.0.0/24")
    objects.add_node(control_plane, "two", "192.168.7.2")
    control_plane.apply(ryushift("kubernetes", "manifests", "--mode", "multitenant"))
    control_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    for number, name in enumerate(("red", "blue"), 2):
        objects.add_namespace(control_plane, name)
        objects.add_pod(control_plane, f"{name}/web", "one", f"10.244.0.{number}")
    return control_plane


@pytest.fixture(scope="module")
def account(plane):
    return plane.kubeconfig_of_service_account(names.NAMESPACE, "ryushift-controller")


@pytest.fixture
def controller(plane, account):
    with following(account, RYUSHIFT_NAME="first") as started:
        eventually(lambda: leads(started))
        yield started
        started.process.terminate()
        started.process.wait()
        assert "Traceback" not in started.log
        assert "cannot" not in started.log


def leads(controller):
    return controller.api.get("/v1/controllers")["items"][0]["leads"]


def recorded(plane, plural, field):
    found = plane.request("GET", f"/apis/network.openshift.io/v1/{plural}")["items"]
    return {one["metadata"]["name"]: one.get(field) for one in found}


def lease(plane):
    return plane.request("GET", f"{names.LEASES_PATH}/{names.LEASE}")


def test_what_is_allocated_is_recorded_in_the_cluster(plane, controller):
    eventually(lambda: len(recorded(plane, "hostsubnets", "subnet")) == 2)
    assert recorded(plane, "hostsubnets", "subnet") == {
        "one": "10.244.0.0/24",
        "two": "10.244.1.0/24",
    }
    eventually(
        lambda: recorded(plane, "netnamespaces", "netid").keys() > {"red", "blue", "default"}
    )
    vnids = recorded(plane, "netnamespaces", "netid")
    assert vnids["default"] == 0
    assert 0 != vnids["red"] != vnids["blue"] != 0
    assert controller.api.get("/v1/vnids", namespace="red")["items"][0]["vnid"] == vnids["red"]
    network = eventually(lambda: plane.get("clusternetworks")["items"])[0]
    assert (network["serviceNetwork"], network["pluginName"]) == (
        SERVICE_CIDR,
        "redhat/openshift-ovs-multitenant",
    )


def test_tenants_are_joined_by_rest_by_the_command_and_by_kubectl(plane, controller, ryushift):
    def are_joined():
        return reaches(controller, "red/web", "blue/web")

    assert not are_joined()
    controller.api.join("red", to="blue", dry_run=True)
    assert not are_joined()
    controller.api.join("red", to="blue")
    vnids = recorded(plane, "netnamespaces", "netid")
    assert are_joined()
    assert vnids["red"] == vnids["blue"]

    assert "red now has VNID" in ryushift("vnids", "isolate", "red", "--context", "test")
    eventually(lambda: not are_joined())
    plane.kubectl("patch", "netnamespace", "red", "--type=merge", "-p", '{"netid": 0}')
    eventually(are_joined)
    ryushift("vnids", "join", "red", "--to", "blue", "--kubeconfig", plane.kubeconfig)
    assert recorded(plane, "netnamespaces", "netid")["red"] == vnids["blue"]
    controller.restart()
    assert are_joined()


def test_a_namespace_does_not_inherit_the_vnid_of_an_earlier_namesake(plane, controller):
    objects.add_namespace(plane, "again")
    eventually(lambda: "again" in recorded(plane, "netnamespaces", "netid"))
    controller.api.make_global("again")
    plane.request("DELETE", "/api/v1/namespaces/again")
    plane.request("PUT", "/api/v1/namespaces/again/finalize", {"metadata": {"name": "again"}})
    objects.add_namespace(plane, "again")
    eventually(lambda: recorded(plane, "netnamespaces", "netid")["again"])


def test_a_pod_outside_its_nodes_subnet_is_closed_and_told(plane, controller):
    objects.add_pod(plane, "red/stray", "one", "10.244.1.9")
    [message] = eventually(lambda: objects.events(plane, "stray"))
    assert message.startswith("10.244.1.9 is not in 10.244.0.0/24")
    assert not controller.api.get("/v1/vnids", ip="10.244.1.9")["items"]


def test_a_tenant_cannot_choose_its_port_or_its_mac(plane, controller):
    wishes = {"ryushift.io/port": "tun0", "ryushift.io/mac": "02:00:00:00:00:01"}
    objects.add_pod(plane, "red/sly", "one", "10.244.0.77", **wishes)
    await_pods(controller, "red/sly")
    status = controller.api.get("/v1/pods/red/sly")["status"]
    assert not {status["port"], status["mac"]} & set(wishes.values())


def test_an_agents_list_gives_addresses_and_is_told_what_is_gone(plane, controller):
    def report(serial, *sandboxes):
        fields = ("container", "namespace", "name", "uid", "address")
        listed = [dict(zip(fields, one, strict=True)) for one in sandboxes]
        body = json.dumps({"sandboxes": listed, "serial": serial}).encode()
        path = "/v1/agents/two/sandboxes"
        return json.loads(controller.api.request("PUT", path, {}, body, "application/json"))["gone"]

    def address(name):
        return controller.api.get(f"/v1/pods/red/{name}")["status"].get("podIP")

    uid = objects.add_pod(plane, "red/new", "two")
    own, lost = ("a", "red", "new", uid, "10.244.1.2"), ("b", "red", "lost", "x", "10.244.1.3")
    anothers = "c", "red", "web", "", "10.244.1.4"
    eventually(lambda: report(2, own, lost, anothers) == ["b"])
    assert (address("new"), address("web")) == ("10.244.1.2", "10.244.0.2")
    report(1)
    assert address("new")
    report(3, ("d", "red", "new", "an earlier pod's", "10.244.1.5"))
    assert not address("new")


def test_a_standby_takes_over_from_a_holder_that_stops_or_freezes(plane, account, controller):
    with following(account, RYUSHIFT_NAME="second") as standby:
        assert standby.api.get("/v1/kubernetes")["leader"] == "first"
        assert not leads(standby)
        with pytest.raises(UnavailableError, match="stands by"):
            standby.api.post("/v1/agents/one/poll", {"agent": "a"})
        controller.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: leads(standby), 40)
        finally:
            controller.process.send_signal(signal.SIGCONT)
        eventually(lambda: not leads(controller))
        standby.process.terminate()
        standby.process.wait()
        assert lease(plane)["spec"]["holderIdentity"] != "second"
        eventually(lambda: leads(controller))


def test_an_upgrade_keeps_what_it_is_not_told_to_change(plane, controller, ryushift):
    eventually(lambda: plane.get("clusternetworks")["items"])
    before = plane.get("clusternetwork", "default")
    plane.apply(ryushift("kubernetes", "manifests", "--image", "ryushift:next"))
    after = plane.get("clusternetwork", "default")
    assert after | {"metadata": None} == before | {"metadata": None}
    assert lease(plane)["spec"]["holderIdentity"] == "first"
    pod = plane.get("deployment", "ryushift-controller", "-n", names.NAMESPACE)["spec"]["template"]
    [container] = pod["spec"]["containers"]
    assert container["image"] == "ryushift:next"
    assert {"name": "KUBERNETES_SERVICE_HOST", "value": hub.ADDRESS} in container["env"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--pod-cidr", "192.168.0.0/16"), "Node one has 192.168.7.1"),
        (("--pod-cidr", SERVICE_CIDR), "overlaps"),
        (("--service-cidr", "10.96.0.0/12"), "172.30.0.1, is not in"),
        (("--service-cidr", "moon"), "serviceNetwork"),
        (("--api-server", "http://[x"), "https://HOST:PORT"),
    ],
)
def test_manifests_that_could_not_work_are_refused(plane, ryushift, options, cause):
    assert cause in ryushift("kubernetes", "manifests", *options, status=2)


def test_manifests_need_no_cluster_when_all_is_given(ryushift):
    with User(KUBECONFIG="/nonexistent") as user:
        printed = user("kubernetes", "manifests", "--api-server", "api.example:6443")
    roles = [one for one in yaml.safe_load_all(printed) if one["kind"].endswith("Role")]
    assert "api.example" in printed
    assert roles
    assert not any(
        "*" in part for role in roles for rule in role["rules"] for part in rule.values()
    )


def test_only_an_agents_pod_gets_its_nodes_certificate(plane, account, controller, tmp_path):
    with pytest.raises(ConflictError, match="not one that nodes"):
        controller.api.post("/v1/certificates", {"request": ""})
    plane.kubectl("create", "serviceaccount", "other", "-n", names.NAMESPACE)
    with ExitStack() as stack, User() as user:
        rest, openflow = reserve_port(stack), reserve_port(stack)
        options = [f"--{part}-host={hub.ADDRESS}" for part in ("wsapi", "ofp-listen")]
        options += [f"--wsapi-port={rest}", f"--ofp-ssl-listen-port={openflow}"]
        process = user.popen("controller", "--kubeconfig", account, *options)
        stack.callback(process.wait)
        stack.callback(process.terminate)
        url = f"https://{hub.ADDRESS}:{rest}"
        eventually(lambda: lease(plane)["metadata"]["annotations"][names.URL_ANNOTATION] == url, 60)
        eventually(lambda: not leads(controller))
        authority = lease(plane)["metadata"]["annotations"][names.AUTHORITY_ANNOTATION]
        key, certificate = tmp_path / "key", tmp_path / "certificate"
        request = subprocess.check_output(
            ["openssl", "req", "-new", "-nodes", "-keyout", key, "-subj", "/CN=one"], text=True
        )

        def call(path, token="", body=None, **files):
            headers = {"Authorization": f"Bearer {token}"}
            with urllib3.PoolManager(ca_cert_data=authority, **files) as pool:
                return pool.request(
                    "POST" if body else "GET", url + path, json=body, headers=headers
                )

        def enrol(service_account, audience=names.AUDIENCE):
            name = f"pod-{os.urandom(4).hex()}"
            spec = {"nodeName": "two", "serviceAccountName": service_account}
            spec["containers"] = [{"name": "main", "image": "none"}]
            pod = {"metadata": {"name": name}, "spec": spec}
            plane.request("POST", f"/api/v1/namespaces/{names.NAMESPACE}/pods", pod)
            token = plane.kubectl(
                "create", "token", service_account, "-n", names.NAMESPACE, f"--audience={audience}",
                "--bound-object-kind=Pod", f"--bound-object-name={name}",
            ).strip()  # fmt: skip
            eventually(lambda: call("/v1/certificates", token, {"request": request}).status != 503)
            return call("/v1/certificates", token, {"request": request})

        assert enrol("other").status == enrol(names.AGENT_ACCOUNT, "another").status == 401
        certificate.write_text(enrol(names.AGENT_ACCOUNT).json()["certificate"])
        assert call("/v1/connection", cert_file=certificate, key_file=key).json()["node"] == "two"
        secret = plane.get("secret", names.SECRET, "-n", names.NAMESPACE)["data"]
        assert call("/v1/vnids").status == 401
        assert call("/v1/vnids", b64decode(secret["token"]).decode()).status == 200
