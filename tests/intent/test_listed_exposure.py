from ryu_apps.intent.exposure import exposures
from tests.support.manifests import cluster_of, pod
from tests.support.services import endpoint_slice, host_subnet, service


def test_a_pod_that_a_slice_lists_is_exposed_unless_its_address_was_invented():
    cluster = cluster_of(
        host_subnet("node-1", "192.0.2.1", subnet="10.128.0.0/23"),
        pod("bank/db", ip="10.128.0.9"),
        pod("bank/guessed"),
        service("shop/relay", 80, type="NodePort"),
        endpoint_slice("shop/relay-1", "relay", ["10.128.0.9", "10.128.0.2"], 5432),
    )
    assert [(one.via.path, one.pod.path, one.port) for one in exposures(cluster)] == [
        ("shop/relay", "bank/db", 5432)
    ]
