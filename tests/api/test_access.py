import json

import pytest
from webob import Request

from ryu_apps.api.access import Access
from ryu_apps.api.replies import RefusedError
from tests.api.calls import call, pod, problem, revision
from tests.support.controller import Controller


@pytest.mark.parametrize(
    ("method", "target", "body"),
    [
        ("POST", "/v1/apply", json.dumps(pod("red/new"))),
        ("POST", "/v1/vnids/join", '{"namespaces": ["blue"], "to": "red"}'),
        ("POST", "/v1/vnids/make-global", '{"namespaces": ["blue"]}'),
        ("DELETE", "/v1/pods/red/web", None),
    ],
)
def test_a_write_needs_the_token(unchanging, method, target, body):
    before = revision(unchanging)
    token = unchanging.api.token
    for offered in ("", "Bearer", "Bearer é", f"Bearer {token[:-1]}", f"Basic {token}", token):
        headers = {"Authorization": offered} if offered else {}
        response = call(unchanging, method, target, body, token=False, headers=headers)
        problem(response, 401)
        assert response.getheader("WWW-Authenticate").startswith("Bearer")
        assert token.encode() not in response.data
    assert revision(unchanging) == before
    assert call(unchanging, method, f"{target}?dry-run=true", body).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Host": "localhost:9000"},
        {"Host": "[::1]:8080"},
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Authorization": "Bearer left-over-from-another-controller"},
    ],
)
def test_a_read_on_loopback_needs_no_token(unchanging, headers):
    assert call(unchanging, "GET", "/v1/vnids", token=False, headers=headers).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "127.0.0.1.example.com:8080"},
        {"Host": "localhost.example.com"},
        {"Host": "example.com@localhost"},
        {"Host": "[nonsense"},
        {"Origin": "http://example.com"},
        {"Origin": "null"},
        {"Host": "localhost:8080", "Origin": "http://localhost:3000"},
    ],
)
def test_a_foreign_host_or_origin_needs_the_token(unchanging, headers):
    problem(call(unchanging, "GET", "/v1/vnids", token=False, headers=headers), 403)
    assert call(unchanging, "GET", "/v1/vnids", headers=headers).status == 200


@pytest.mark.parametrize("listen_host", ["0.0.0.0", "::", "", "192.0.2.1", "controller.example"])
def test_off_loopback_a_read_needs_the_token(listen_host):
    access = Access("secret", listen_host)
    with pytest.raises(RefusedError, match="needs a token"):
        access.check(Request.blank("/healthz"))
    access.check(Request.blank("/healthz", headers={"Authorization": "Bearer secret"}))


def test_a_token_from_the_environment_may_end_in_a_newline_and_hold_any_letter():
    with Controller(env={"RYUSHIFT_TOKEN": "clé à 5 €\n"}) as controller:
        assert controller.api.apply(pod("red/new"))["changed"]
        assert not (controller.home / "token").exists()


def test_only_its_owner_can_read_the_token(unchanging):
    assert (unchanging.home / "token").stat().st_mode & 0o777 == 0o600
    assert unchanging.api.token not in unchanging.log
