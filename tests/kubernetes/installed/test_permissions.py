"""The installed accounts may do what the other tests show that they need, and no more."""

import json

from ryu_apps.install.names import NAMESPACE
from ryu_apps.kinds import FOLLOWED

REVIEW = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}


def granted(cluster, account, namespace):
    """Each "VERB RESOURCE [NAME]" that it may do in a namespace, and a new account may not."""

    def permissions(name):
        review = json.dumps(REVIEW | {"spec": {"namespace": namespace}})
        user = f"--as=system:serviceaccount:{NAMESPACE}:{name}"
        reply = cluster.kubectl("create", user, "--validate=false", "-ojson", "-f-", input=review)
        return {
            f"{verb} {resource} {only}".strip()
            for rule in json.loads(reply)["status"]["resourceRules"]
            for verb in rule["verbs"]
            for resource in rule["resources"]
            for only in rule.get("resourceNames", [""])
        }

    return permissions(account) - permissions("default")


def test_an_agent_may_only_read_the_lease(cluster):
    assert granted(cluster, "ryushift-agent", "kube-system") == set()
    own = granted(cluster, "ryushift-agent", NAMESPACE)
    assert own - {"get leases ryushift"} == {"watch leases ryushift"}


def test_the_controller_reads_what_it_enforces_and_writes_only_its_own(cluster):
    anywhere = granted(cluster, "ryushift-controller", "kube-system")
    reads = {f"{verb} {kind.plural}" for kind in FOLLOWED for verb in ("list", "watch")}
    assert not reads & {"list secrets", "list configmaps"}
    assert anywhere - reads == {
        "create events",
        "create tokenreviews",
        "create clusternetworks",
        *(
            f"{verb} {plural}"
            for verb in ("create", "patch", "update")
            for plural in ("hostsubnets", "netnamespaces")
        ),
    }
    assert granted(cluster, "ryushift-controller", NAMESPACE) - anywhere == {
        "create leases",
        *(
            f"{verb} {plural} ryushift"
            for verb in ("get", "update")
            for plural in ("leases", "secrets")
        ),
    }


def test_the_controller_runs_without_privileges(cluster):
    inside = "exec", "-n", NAMESPACE, "deployment/ryushift-controller", "--"
    status = cluster.kubectl(*inside, "cat", "/proc/1/status")
    fields = dict(line.split(":\t", 1) for line in status.splitlines())
    assert "0" not in fields["Uid"].split()
    assert int(fields["CapBnd"], 16) == 0
