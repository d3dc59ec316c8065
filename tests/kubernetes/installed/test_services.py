"""ryushift in the place of kube-proxy."""

import subprocess
from functools import partial

import pytest

from tests.kubernetes.rig.waiting import settles
from tests.kubernetes.rig.workloads import Namespace, deployment, pod, pod_spec, policy, service

ANSWERING = {"httpGet": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 10}


@pytest.fixture(scope="module")
def shop(cluster):
    # As on any network, a pod that is told to end must serve until every node has heard of it.
    spec = pod_spec("serve", "--ignore-sigterm", readinessProbe=ANSWERING)
    spec["terminationGracePeriodSeconds"] = 5
    rolling = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 2}}
    with Namespace(cluster, "shop") as namespace:
        web = deployment("web", 4, spec, strategy=rolling), service("web", type="NodePort")
        namespace.start(*web, pod("client-1", 1), pod("client-2", 2))
        yield namespace


def answers(namespace, client, url, times=60):
    """Each different answer, as (the server's name, the address that it saw)."""
    script = f"for _ in $(seq {times}); do wget -qO- {url} && echo; done"
    lines = namespace.run(client, "timeout", "10", "sh", "-c", script, check=False).splitlines()
    return {tuple(line.split()) for line in lines}


def test_a_service_reaches_its_pods_on_both_nodes(cluster, shop):
    servers = shop.get("pods", "-l", "app=web")["items"]
    assert {server["spec"]["nodeName"] for server in servers} == set(cluster.nodes)
    for client in ("client-1", "client-2"):
        expected = {(server["metadata"]["name"], shop.addresses()[client]) for server in servers}
        settles(partial(answers, shop, client, shop.service_address("web")), expected)


def test_a_pod_reaches_itself_through_its_service(shop):
    servers = set(shop.addresses("-l", "app=web"))
    address = shop.service_address("web")
    settles(lambda: {name for name, _ in answers(shop, min(servers), address)}, servers)


def test_nodes_and_outsiders_reach_a_service(cluster, shop):
    spec = shop.get("service", "web")["spec"]
    servers = set(shop.addresses("-l", "app=web"))

    def answering(entering, url):
        curl = [*entering, "curl", "-s", "--max-time", "2", "--fail-early", "-w", r"\n"]
        lines = subprocess.run([*curl, *[url] * 60], capture_output=True, text=True).stdout
        return {line.split()[0] for line in lines.splitlines() if line}

    for node in cluster.nodes.values():
        node_port = f"{node.address}:{spec['ports'][0]['nodePort']}"
        settles(partial(answering, node.entering, spec["clusterIP"]), servers)
        settles(partial(answering, [], node_port), servers)


def test_cluster_dns_and_the_api_service_answer_pods(cluster, shop):
    cluster.install_dns()  # whose server asks the API's Service for each name
    for client in ("client-1", "client-2"):
        targets = "web:80", "web.shop.svc.cluster.local:80", "nobody:80"
        settles(partial(shop.reached, client, *targets), set(targets[:2]))


def test_a_rolling_update_loses_no_request(cluster, shop):
    target = f"{shop.service_address('web')}:80"
    for client in ("client-1", "client-2"):
        settles(partial(shop.reached, client, target), {target})
    old = set(shop.addresses("-l", "app=web"))
    with (
        shop.repeating("client-1", "requests", target) as first,
        shop.repeating("client-2", "requests", target) as second,
    ):
        shop.kubectl("rollout", "restart", "deployment/web")
        cluster.wait_for_rollout(shop.name, "deployment/web")
        settles(lambda: old & set(shop.addresses()), set())
    new = set(shop.addresses("-l", "app=web"))
    for replies in (first, second):
        assert [reply for reply in replies if reply.startswith("failed")] == []
        assert {reply.split()[0] for reply in replies} == old | new


def test_the_kubelets_probes_pass_where_policy_admits_nobody(here):
    here.start(pod("client", 1), policy("closed", "probed", ingress=[], egress=[]))
    here.start(pod("open", 1), pod("probed", 1, pod_spec(readinessProbe=ANSWERING)))
    addresses = here.addresses()
    targets = f"{addresses['open']}:80", f"{addresses['probed']}:80"
    settles(lambda: here.reached("client", *targets), {targets[0]})
