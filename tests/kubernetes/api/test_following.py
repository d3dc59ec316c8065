"""A controller that follows a cluster whose network is another plugin."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from ryu_apps.errors import ConflictError
from ryu_apps.sources.kubernetes.server import PAGE_SIZE
from tests.kubernetes.api import objects
from tests.kubernetes.api.objects import await_pods, following, reaches
from tests.support.user import User
from tests.support.waiting import eventually

DENY_ALL = [{"action": "Deny", "from": [{"namespaces": {}}]}]


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.apply(objects.READER)
    objects.add_node(control_plane, "one", "192.168.7.1", "10.244.0.0/24")
    objects.add_node(control_plane, "two", "192.168.7.2", "10.244.1.0/24")
    return control_plane


@pytest.fixture(scope="module")
def controller(plane):
    with following(plane.kubeconfig) as started:
        yield started
        assert "Traceback" not in started.log


@pytest.fixture
def pods(plane, controller, request, numbers=iter(range(10, 99))):  # noqa: B008
    """A namespace of the test's own, with the pods web and db. Gives the three names."""
    namespace = f"tenant-{(number := next(numbers))}"
    objects.add_namespace(plane, namespace)
    objects.add_pod(plane, web := f"{namespace}/web", "one", f"10.244.0.{number}")
    objects.add_pod(plane, db := f"{namespace}/db", "two", f"10.244.1.{number}")
    await_pods(controller, web, db)
    assert reaches(controller, web, db)
    return namespace, web, db


def test_changes_arrive_and_leave(plane, controller, pods):
    namespace, web, db = pods
    plane.apply(objects.admitting(namespace, "db", "nobody"))
    eventually(lambda: not reaches(controller, web, db))
    plane.kubectl("delete", "networkpolicy", "db", "-n", namespace)
    eventually(lambda: reaches(controller, web, db))
    objects.remove_pod(plane, db)
    eventually(lambda: len(controller.api.get("/v1/pods", namespace=namespace)["items"]) == 1)


def test_nothing_is_invented(plane, controller, pods):
    namespace, _, _ = pods
    plane.kubectl("create", "deployment", "idle", "--image=none", "-n", namespace)
    objects.add_pod(plane, f"{namespace}/pending")
    eventually(lambda: controller.api.get("/v1/deployments", namespace=namespace)["items"])
    eventually(lambda: len(controller.api.get("/v1/pods", namespace=namespace)["items"]) == 3)
    pending = controller.api.get(f"/v1/pods/{namespace}/pending")
    assert not pending.get("spec", {}).get("nodeName")
    assert not pending["status"].get("podIP")
    notices = controller.api.get("/v1/reach", from_=namespace, port=80)["notices"]
    assert any(one.startswith("left out") and f"{namespace}/pending" in one for one in notices)
    real = plane.get("pod", "web", "-n", namespace)["status"]["podIP"]
    assert controller.api.get(f"/v1/pods/{namespace}/web")["status"]["podIP"] == real


def test_a_pod_in_no_subnet_of_its_node_is_judged_by_its_real_address(plane, controller, pods):
    namespace, web, db = pods
    objects.add_pod(plane, stray := f"{namespace}/stray", "one", "10.244.1.200")
    policy = objects.admitting(namespace, "db", "nobody")
    policy["spec"]["ingress"] = [{"from": [{"ipBlock": {"cidr": "10.244.1.200/32"}}]}]
    plane.apply(policy)
    eventually(lambda: not reaches(controller, web, db))
    assert reaches(controller, stray, db)


def test_a_kind_is_followed_from_when_its_crd_comes_until_it_goes(plane, controller, pods):
    namespace, web, db = pods
    objects.add_admin_crd(plane)
    plane.apply(objects.admin_policy("late", namespace, DENY_ALL))
    eventually(lambda: not reaches(controller, web, db))
    plane.kubectl("delete", "crd", "adminnetworkpolicies.policy.networking.k8s.io")
    eventually(lambda: reaches(controller, web, db))
    eventually(lambda: "AdminNetworkPolicy" not in controller.api.get("/v1/kubernetes")["kinds"])
    eventually(lambda: controller.api.get("/v1/kubernetes")["inTouch"])


def test_a_bad_object_closes_only_itself_and_gets_an_event(plane, controller, pods):
    namespace, web, db = pods
    objects.add_crd(plane, "EgressFirewall", "egressfirewalls", "k8s.ovn.org/v1", "Namespaced")
    head = {"apiVersion": "k8s.ovn.org/v1", "kind": "EgressFirewall"}
    head["metadata"] = {"name": "default", "namespace": namespace}
    plane.apply(head | {"spec": {"egress": [{"type": "Deny", "to": {"cidrSelector": "moon"}}]}})
    [message] = eventually(lambda: objects.events(plane, "default"))
    assert "cidrSelector" in message
    assert "only observes" in message
    [problem] = controller.api.get("/v1/kubernetes")["problems"]
    assert (problem["kind"], problem["namespace"]) == ("EgressFirewall", namespace)
    outside = controller.api.get("/v1/trace", from_=web, to="203.0.113.9", port=80)
    assert outside["verdict"] == "dropped"
    assert reaches(controller, web, db)
    assert any("cidrSelector" in notice for notice in outside["notices"])
    plane.apply(head | {"spec": {"egress": []}})
    eventually(lambda: not controller.api.get("/v1/kubernetes")["problems"])


def test_the_later_of_two_pods_has_an_address_until_it_goes(plane, controller, pods):
    namespace, web, db = pods
    address = plane.get("pod", "web", "-n", namespace)["status"]["podIP"]
    objects.add_pod(plane, heir := f"{namespace}/x-heir", "one", address)
    await_pods(controller, heir)
    assert not reaches(controller, web, db)
    assert address in controller.api.get(f"/v1/pods/{namespace}/web")["status"]["errors"][0]
    objects.remove_pod(plane, heir)
    eventually(lambda: reaches(controller, web, db))


def test_rest_refuses_to_write_what_kubernetes_owns(controller, pods):
    namespace, web, db = pods
    policy = json.dumps(objects.admitting(namespace, "db", "nobody")).encode()
    for write in (
        lambda: controller.api.request("POST", "/v1/apply", {}, policy),
        lambda: controller.api.delete(f"/v1/pods/{namespace}/web"),
    ):
        with pytest.raises(ConflictError, match="kubectl"):
            write()
    with pytest.raises(ConflictError, match="no NetNamespaces"):
        controller.api.isolate(namespace)
    assert reaches(controller, web, db)


def test_a_reader_pages_through_a_large_cluster_and_writes_nothing(plane, controller):
    objects.add_namespace(plane, "crowd")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: objects.add_pod(plane, f"crowd/p{n}"), range(PAGE_SIZE + 20)))
    with following(plane.kubeconfig_of_user("ann", "readers")) as reader:
        assert len(reader.api.get("/v1/pods", namespace="crowd")["items"]) == PAGE_SIZE + 20
        state = reader.api.get("/v1/kubernetes")
        assert (state["installed"], state["notices"]) == (False, [])
        assert not list(reader.home.glob("store*"))


def test_an_expired_token_is_replaced(plane, pods, tmp_path):
    namespace, web, db = pods

    def issue():
        plane.kubectl("delete", "serviceaccount", "brief", "--ignore-not-found")
        plane.kubectl("create", "serviceaccount", "brief")
        credential = {"apiVersion": version, "kind": "ExecCredential"}
        path.write_text(
            json.dumps(credential | {"status": {"token": plane.token("default", "brief")}})
        )

    path, version = tmp_path / "credential", "client.authentication.k8s.io/v1"
    issue()
    user = {"exec": {"apiVersion": version, "command": "cat", "args": [str(path)]}}
    with following(plane.write_kubeconfig("brief", user)) as reader:
        issue()
        plane.kill()  # which ends the watches, and the server's memory of the old token
        plane.start()
        plane.apply(objects.admitting(namespace, "db", "nobody"))
        eventually(lambda: not reaches(reader, web, db))


def test_the_last_answers_stand_while_the_api_server_is_away(plane, controller, pods):
    namespace, web, db = pods
    plane.kill()
    eventually(lambda: not controller.api.get("/v1/kubernetes")["inTouch"])
    assert reaches(controller, web, db)
    assert any(
        "out of date" in one
        for one in controller.api.get("/v1/reach", port=1, to=namespace)["notices"]
    )

    late = following(plane.kubeconfig)
    with ThreadPoolExecutor() as threads:
        starting = threads.submit(late.__enter__)
        try:
            eventually(lambda: late.process and "waiting" in late.log)
            with socket.socket() as switch:
                assert switch.connect_ex(("127.0.0.1", late.openflow_port))
            # What the frozen controller last saw will be too old for the new server: a 410.
            controller.process.send_signal(signal.SIGSTOP)
            plane.start()
            plane.apply(objects.admitting(namespace, "web", "nobody"))
            objects.remove_pod(plane, db)
            await_pods(starting.result(), web)
        finally:
            controller.process.send_signal(signal.SIGCONT)
            late.__exit__()
    eventually(lambda: controller.api.get("/v1/networkpolicies", namespace=namespace)["items"])
    eventually(lambda: len(controller.api.get("/v1/pods", namespace=namespace)["items"]) == 1)
    eventually(lambda: controller.api.get("/v1/kubernetes")["inTouch"])


def test_a_controller_that_cannot_follow_says_why(plane):
    with User() as ryushift:
        nobody = "--kubeconfig", plane.kubeconfig_of_user("nobody")
        assert "forbidden" in ryushift("controller", *nobody, status=2)
        assert "no files" in ryushift("controller", *nobody, "topologies", status=2)
        assert "--kubeconfig" in ryushift("controller", "--in-cluster", status=2)
