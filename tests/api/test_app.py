"""What holds for every call: routing, the reading of input, and errors as problems."""

import json
import socket

import pytest

from ryu_apps.api.inputs import MAX_APPLY_BYTES, MAX_DOCUMENT_BYTES
from tests.api.calls import call, problem, revision


@pytest.mark.parametrize(
    ("target", "status", "detail"),
    [
        ("/v1/podz", 404, 'did you mean "/v1/pods"?'),
        ("/nothing-like-it", 404, "GET /v1 lists them"),
        ("/v1/pods/red/web/more", 404, "there is no call"),
        ("/v1/pods/%ff", 404, "not UTF-8"),
        ("/v1/pods/red/nobody", 404, "Pod red/nobody does not exist"),
        ("/v1/vnids?namspace=red", 422, 'did you mean "namespace"?'),
        ("/v1/vnids?zzz=1", 422, "this call takes namespace, pod, ip"),
        ("/healthz?verbose", 422, "this call takes none"),
        ("/v1/vnids?pod=red/web&pod=blue/db", 422, "more than once"),
        ("/v1/vnids?namespace=%ff", 422, "not UTF-8"),
        ("/v1/watch?since=soon", 422, "?since=soon"),
        ("/v1/mac-bindings?source=rumour", 422, "learned, static"),
        ("/v1/trace?to=red/web", 422, '"from" is required'),
    ],
)
def test_a_bad_read_is_a_problem_that_names_its_cause(unchanging, target, status, detail):
    assert detail in problem(call(unchanging, "GET", target), status)["detail"]


@pytest.mark.parametrize(
    ("query", "body", "detail"),
    [
        ("", b"", "not JSON"),
        ("", b'{"namespaces": [', "not JSON"),
        ("", b'{"namespaces": ["\xff"], "to": "red"}', "not JSON"),
        ("", b"[" * 100_000, "Expected `object`"),
        ("", b'{"namespaces": ["blue"]}', "`to`"),
        ("", b'{"namespaces": [], "to": "red"}', "namespaces"),
        ("", b'{"namespaces": "blue", "to": "red"}', "namespaces"),
        ("", b'{"namespace": ["blue"], "to": "red"}', 'did you mean "namespaces"?'),
        ("?dryrun=true", b'{"namespaces": ["blue"], "to": "red"}', 'did you mean "dry-run"?'),
        ("?dry-run=maybe", b'{"namespaces": ["blue"], "to": "red"}', "true or false"),
        ("?timeout=-1", b'{"namespaces": ["blue"], "to": "red"}', "?timeout=-1"),
        ("?timeout=nan", b'{"namespaces": ["blue"], "to": "red"}', "?timeout=nan"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_write_changes_nothing(unchanging, query, body, detail):
    before = revision(unchanging)
    response = call(unchanging, "POST", f"/v1/vnids/join{query}", body)
    assert detail in problem(response, 422)["detail"]
    assert revision(unchanging) == before


@pytest.mark.parametrize(
    ("method", "target", "allowed"),
    [
        ("GET", "/v1/apply", "POST"),
        ("GET", "/v1/vnids/join", "POST"),
        ("PUT", "/v1/pods/red/web", "DELETE, GET, HEAD"),
        ("POST", "/healthz", "GET, HEAD"),
    ],
)
def test_a_wrong_method_is_told_the_right_ones(unchanging, method, target, allowed):
    response = call(unchanging, method, target)
    problem(response, 405)
    assert response.getheader("Allow") == allowed


def test_head_is_get_without_the_body(unchanging):
    head, get = (call(unchanging, method, "/v1/pods/") for method in ("HEAD", "GET"))
    assert (head.status, head.data) == (200, b"")
    assert int(head.getheader("Content-Length")) == len(get.data)


def test_a_body_that_declares_itself_too_large_is_refused_unread(unchanging):
    headers = {"Content-Length": str(MAX_APPLY_BYTES + 1)}
    assert "MiB" in problem(call(unchanging, "POST", "/v1/apply", headers=headers), 413)["detail"]


def test_a_chunked_body_is_read_up_to_the_limit(unchanging):
    target, body = "/v1/vnids/isolate?dry-run", b'{"namespaces": ["red"]}'
    assert call(unchanging, "POST", target, iter([body[:5], body[5:]])).status == 200
    problem(call(unchanging, "POST", target, iter([body, b" " * MAX_DOCUMENT_BYTES])), 413)


def test_a_body_that_is_cut_short_is_not_applied(unchanging):
    before = revision(unchanging)
    with socket.create_connection(("127.0.0.1", unchanging.api_port)) as connection:
        connection.sendall(
            f"POST /v1/apply HTTP/1.1\r\nAuthorization: Bearer {unchanging.api.token}\r\n"
            "Content-Length: 999\r\n\r\n"
            "{apiVersion: v1, kind: Namespace, metadata: {name: half}}".encode()
        )
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(12) == b"HTTP/1.1 400"
    assert revision(unchanging) == before


def test_the_index_leads_to_every_call(unchanging):
    index = json.loads(call(unchanging, "GET", "/v1", token=False).data)
    paths = unchanging.api.get(index["openapi"])["paths"]
    described = {
        f"{method.upper()} {path}" for path, methods in paths.items() for method in methods
    }
    assert set(index["calls"]) == described >= {"GET /v1/vnids", "POST /v1/apply", "GET /v1/reach"}
