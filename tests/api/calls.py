"""Requests as any HTTP client would make them, and small manifests to send."""

import json
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import yaml

TENANTS = Path(__file__).with_name("tenants.yaml")
TENANTS_KINDS = sorted({one["kind"] for one in yaml.safe_load_all(TENANTS.read_text())})
TENANTS_KINDS += ["HostSubnet", "Namespace"]


def call(controller, method, target, body=None, *, token=True, headers=()):
    """The response, with its body in `.data`."""
    sent = {"Authorization": f"Bearer {controller.api.token}"} if token else {}
    with closing(HTTPConnection("127.0.0.1", controller.api_port, timeout=60)) as connection:
        connection.request(method, target, body, sent | dict(headers))
        response = connection.getresponse()
        response.data = response.read()
    return response


def problem(response, status):
    """The response as a problem document, which it must be."""
    assert response.status == status, response.data
    assert response.getheader("Content-Type") == "application/problem+json"
    document = json.loads(response.data)
    assert document["status"] == status
    assert document.keys() >= {"type", "title", "detail"}
    return document


def pod(path, node="node-2", port=None):
    namespace, name = path.split("/")
    metadata = {"namespace": namespace, "name": name}
    if port:
        metadata["annotations"] = {"ryushift.io/port": port}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}}


def revision(controller):
    return controller.api.get("/healthz")["revision"]
