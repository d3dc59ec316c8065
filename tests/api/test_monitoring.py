from prometheus_client.parser import text_string_to_metric_families

from tests.api.calls import call, revision


def figure(controller, name, **labels):
    text = call(controller, "GET", "/metrics", token=False).data.decode()
    samples = (one for family in text_string_to_metric_families(text) for one in family.samples)
    return sum(one.value for one in samples if one.name == name and one.labels == labels)


def test_metrics_describe_the_cluster(unchanging):
    assert figure(unchanging, "ryushift_resources", kind="Pod") == 3
    assert figure(unchanging, "ryushift_revision") == revision(unchanging) == 1
    assert figure(unchanging, "ryushift_commit_seconds_count") == 1


def test_requests_are_counted_by_call_and_not_by_path(unchanging):
    labels = {"call": "GET /v1/pods/{namespace}/{name}", "status": "404"}
    before = figure(unchanging, "ryushift_requests_total", **labels)
    for name in ("one", "two"):
        call(unchanging, "GET", f"/v1/pods/red/{name}")
    assert figure(unchanging, "ryushift_requests_total", **labels) == before + 2
