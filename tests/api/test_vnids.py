import pytest

from ryu_apps.errors import InvalidError, NotFoundError
from tests.api.calls import pod

RED = {"vnid": 10, "namespaces": ["red"], "pods": 2}
BLUE = {"vnid": 26, "namespaces": ["blue"], "pods": 1}


def vnids(controller, **filters):
    return controller.api.get("/v1/vnids", **filters)["items"]


def test_vnids_are_listed_in_order(unchanging):
    assert [one for one in vnids(unchanging) if one["vnid"]] == [RED, BLUE]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"namespace": "blue"}, [BLUE]),
        ({"pod": "red/web"}, [RED]),
        ({"ip": "172.30.0.10"}, [RED]),
        ({"namespace": "red", "pod": "red/web"}, [RED]),
        ({"namespace": "blue", "pod": "red/web"}, []),
        ({"namespace": "nobody"}, []),
        ({"namespace": ""}, []),
        ({"pod": "red/db"}, []),
        ({"ip": "10.131.255.9"}, []),
        ({"ip": "203.0.113.7"}, []),
    ],
)
def test_filters(unchanging, filters, expected):
    assert vnids(unchanging, **filters) == expected


def test_a_pods_address_leads_to_its_vnid(unchanging):
    assert vnids(unchanging, ip=unchanging.api.get("/v1/pods/blue/db")["status"]["podIP"]) == [BLUE]


@pytest.mark.parametrize("filters", [{"pod": "web"}, {"ip": "10.128.0"}, {"ip": "::1"}])
def test_a_malformed_filter_is_invalid(unchanging, filters):
    with pytest.raises(InvalidError, match=next(iter(filters.values()))):
        vnids(unchanging, **filters)


@pytest.mark.parametrize("number", ["26", "026", "0x1a", "0X1A"])
def test_one_vnid_has_its_members(unchanging, number):
    status = unchanging.api.get("/v1/pods/blue/db")["status"]
    db = {"name": "db", "namespace": "blue", "ip": status["podIP"], "mac": status["mac"]}
    db |= {"node": "node-2", "port": status["port"], "ofport": None}
    assert unchanging.api.get(f"/v1/vnids/{number}") == {**BLUE, "members": [db]}


@pytest.mark.parametrize(
    ("number", "error"),
    [
        ("11", NotFoundError),
        *((bad, InvalidError) for bad in ("red", "-1", "1a", "0x", "9" * 5000)),
    ],
    ids=lambda value: str(value)[:5],
)
def test_an_unknown_or_malformed_vnid(unchanging, number, error):
    with pytest.raises(error):
        unchanging.api.get(f"/v1/vnids/{number}")


def test_join_isolate_and_make_global(controller):
    api = controller.api
    api.join("blue", to="red", dry_run=True)
    assert BLUE in vnids(controller)

    api.join("blue", to="red")
    joined = {"vnid": 10, "namespaces": ["blue", "red"], "pods": 3}
    assert vnids(controller, namespace="blue") == [joined]
    assert joined in vnids(controller)

    api.isolate("blue")
    (blue,) = vnids(controller, namespace="blue")
    assert blue["vnid"] not in (0, 10)
    assert RED in vnids(controller)

    api.make_global("blue")
    assert vnids(controller, namespace="blue")[0]["vnid"] == 0


def test_counts_follow_the_pods(controller):
    assert vnids(controller, pod="red/web")[0]["pods"] == 2
    controller.api.apply(pod("red/third"))
    assert vnids(controller, pod="red/web")[0]["pods"] == 3
    controller.api.delete("/v1/pods/red/third")
    assert vnids(controller, pod="red/web")[0]["pods"] == 2


def test_a_verb_with_one_unknown_namespace_changes_none(unchanging):
    with pytest.raises(NotFoundError, match="nobody"):
        unchanging.api.join("blue", "nobody", to="red")
    assert BLUE in vnids(unchanging)
