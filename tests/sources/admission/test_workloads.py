import pytest

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.resources.kubernetes.workloads import workload_of
from tests.support.writing import State, key, of, owned, pod, workload

WEB = workload("Deployment", "red/web", replicas=2)
REPLICA_SET = owned(workload("ReplicaSet", "red/web-7d7", replicas=2), "Deployment", "web")
EXPORTED = owned(pod("red/web-7d7-x"), "ReplicaSet", "web-7d7")


def top(state, path):
    return workload_of(state, state.one("Pod", path))


@pytest.mark.parametrize(
    "document",
    [
        *(
            workload(kind, "red/w", replicas=2)
            for kind in ("Deployment", "DeploymentConfig", "StatefulSet", "ReplicaSet")
        ),
        workload("ReplicationController", "red/w", replicas=2, selector={"app": "w"}),
        workload("DaemonSet", "red/w"),
        workload("Job", "red/w", parallelism=2),
        of("CronJob", "red/w", spec={"jobTemplate": {"spec": {"parallelism": 2, "template": {}}}}),
    ],
    ids=lambda document: document["kind"],
)
def test_a_workload_gives_numbered_pods_and_takes_them_along(document):
    state = State(document)
    assert state.pods("node") == {"red/w-0": "node-1", "red/w-1": "node-2"}
    assert top(state, "red/w-1") == key(document["kind"], "red/w")
    state.delete(document["kind"], "red/w")
    assert state.names("Pod") == []


def test_scaling_touches_only_the_pods_that_come_or_go():
    state = State(WEB)
    for replicas, touched in ((3, ["web", "web-2"]), (1, ["web", "web-1", "web-2"])):
        changes = state.write(workload("Deployment", "red/web", replicas=replicas))
        assert sorted(change.key.name for change in changes) == touched
    assert state.names("Pod") == ["red/web-0"]


def test_a_new_template_reaches_the_pods_and_moves_none():
    state = State(WEB)
    addresses = state.pods("ip")
    state.write(workload("Deployment", "red/web", {"v": "2"}, replicas=2))
    assert state.one("Pod", "red/web-1").metadata.labels == {"v": "2"}
    assert state.pods("ip") == addresses


def test_a_stateful_sets_pods_have_their_own_names():
    found = State(workload("StatefulSet", "red/db", serviceName="peers")).one("Pod", "red/db-0")
    assert (found.spec.hostname, found.spec.subdomain) == ("db-0", "peers")
    assert found.metadata.labels["statefulset.kubernetes.io/pod-name"] == "db-0"


def test_a_daemon_set_follows_nodes_and_their_labels():
    edge = {"role": "edge"}
    agent = workload("DaemonSet", "red/agent", None, {"nodeSelector": edge})
    state = State(of("Node", "a", edge), of("Node", "b"), agent)
    state.write(of("Node", "c", edge))
    assert state.pods("node") == {"red/agent-0": "a", "red/agent-1": "c"}
    state.write(of("Node", "a"), of("Node", "b", edge))
    assert state.pods("node") == {"red/agent-1": "c", "red/agent-2": "b"}


@pytest.mark.parametrize("export", [[WEB, REPLICA_SET, EXPORTED], [EXPORTED, WEB]])
def test_an_exports_own_pods_stand_until_the_workload_changes(export):
    state = State(*export)
    assert state.write(WEB) == []
    assert state.names("Pod") == ["red/web-7d7-x"]
    assert top(state, "red/web-7d7-x") == key("Deployment", "red/web")
    state.write(workload("Deployment", "red/web", replicas=1))
    assert (state.names("Pod"), state.names("ReplicaSet")) == (["red/web-0"], [])


def test_an_exports_pods_replace_those_that_we_made():
    state = State(WEB)
    state.write(WEB, REPLICA_SET, EXPORTED)
    assert state.names("Pod") == ["red/web-7d7-x"]


def test_a_deployment_and_its_replica_set_give_one_set_of_pods():
    state = State(WEB, REPLICA_SET)
    assert state.names("Pod") == ["red/web-7d7-0", "red/web-7d7-1"]
    state.delete("Deployment", "red/web")
    assert state.names("Pod") == state.names("ReplicaSet") == []


def test_a_pod_is_grouped_by_its_absent_owner_or_by_itself():
    state = State(EXPORTED, pod("red/bare"), owned(pod("red/static"), "Node", "node-1"))
    assert top(state, "red/web-7d7-x") == key("ReplicaSet", "red/web-7d7")
    assert top(state, "red/bare") == key("Pod", "red/bare")
    assert top(state, "red/static") == key("Pod", "red/static")


def test_owners_that_own_each_other_end():
    a, b = (owned(workload("ReplicaSet", f"red/{x}"), "ReplicaSet", y) for x, y in ("ab", "ba"))
    state = State(a, b, owned(pod("red/p"), "ReplicaSet", "a"))
    assert top(state, "red/p") == key("ReplicaSet", "red/b")
    state.delete("ReplicaSet", "red/b")
    assert state.names("Pod") == []


@pytest.mark.parametrize("other", [pod("red/web-0"), workload("StatefulSet", "red/web")])
def test_a_pods_name_is_not_taken_from_another(other):
    state = State(WEB, other)
    assert top(state, "red/web-0").kind == other["kind"]
    assert top(state, "red/web-deployment-0") == key("Deployment", "red/web")
    assert not state.write(WEB, other)
    assert State(*state.export()).names("Pod") == state.names("Pod")
    state.delete("Deployment", "red/web")
    assert state.names("Pod") == ["red/web-0"]


def test_a_workload_is_refused_when_both_names_of_its_pod_are_taken():
    with pytest.raises(ConflictError, match="its pod would be Pod red/web-deployment-0, which"):
        State(WEB, pod("red/web-0"), pod("red/web-deployment-0"))


def test_pods_have_the_labels_that_kubernetes_adds():
    job = workload("Job", "red/job")
    state = State(
        job,
        workload("Job", "red/manual", manualSelector=True),
        of("CronJob", "red/cron", spec={"jobTemplate": {"spec": job["spec"]}}),
        workload("StatefulSet", "red/db", ordinals={"start": 5}),
    )
    labels = {name: state.one("Pod", name).metadata.labels for name in state.names("Pod")}
    assert labels == {
        "red/job-0": {"job-name": "job", "batch.kubernetes.io/job-name": "job"},
        "red/manual-0": {},
        "red/cron-0": dict.fromkeys(["job-name", "batch.kubernetes.io/job-name"], "cron-00000000"),
        "red/db-5": {
            "statefulset.kubernetes.io/pod-name": "db-5",
            "apps.kubernetes.io/pod-index": "5",
        },
    }


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([workload("Deployment", "red/w", replicas=-1)], "spec.replicas"),
        ([workload("Deployment", "red/w", replicas=10**9)], "spec.replicas"),
        ([workload("Job", f"red/{n}", parallelism=200_000) for n in "ab"], "more than 250,000"),
        ([workload("Deployment", "red/w", selector={"matchLabel": {}})], '"matchLabels"'),
        ([workload("Deployment", "red/w", {"a": "b c"})], "spec.template.metadata.labels.a"),
        ([of("Job", "red/w", None, {"ryushift.io/mac": "x"}, spec={"template": {}})], "template"),
    ],
)
def test_a_bad_workload_is_refused(documents, message):
    with pytest.raises(InvalidError, match=message):
        State(*documents)
