"""Stores that the first release wrote open whole. The files in `format-1` were made by it."""

import json
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest

from ryu_apps.state.store.gateway import Gateway, put
from tests.support.controller import Controller
from tests.support.manifests import pod, text
from tests.support.team import local_etcd

FIXTURES = Path(__file__).with_name("format-1")
EXPORTED = [json.loads(line) for line in (FIXTURES / "export.jsonl").read_text().splitlines()]


@pytest.fixture(params=["sqlite", "etcd"])
def environment(request, tmp_path):
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
            store.executescript((FIXTURES / "store.sql").read_text())
        yield {"RYUSHIFT_HOME": str(tmp_path), "RYUSHIFT_TOKEN": "token"}
        return
    with local_etcd(tmp_path) as etcd, closing(Gateway(etcd.url)) as gateway:
        pairs = json.loads((FIXTURES / "etcd.json").read_text())
        gateway.transact([put(key.encode(), b64decode(value)) for key, value in pairs.items()])
        yield {"RYUSHIFT_STORE": etcd.url}


def settled(items):
    """Without the server, which the conductor takes further at once."""
    kept = (one for one in items if one["kind"] != "Server")
    return sorted(json.dumps(one, sort_keys=True) for one in kept)


def test_it_opens_whole_and_takes_writes_and_restarts(environment):
    with Controller(env=environment) as controller:
        api = controller.api
        assert settled(api.get("/v1/export")["items"]) == settled(EXPORTED)
        assert api.get("/v1/servers/vm")["spec"]["flavor"] == "small"
        assert api.get("/v1/trace", from_="red/odd", to="red/web", port=81)["verdict"] == "dropped"

        # Its nodes may hold flows, though this controller has never seen them.
        address = api.get("/v1/pods/red/web")["status"]["podIP"]
        api.delete("/v1/pods/red/web")
        controller.restart()
        api.apply(text(pod("blue/a"), pod("blue/b"), pod("blue/c")))
        pods = api.get("/v1/pods", namespace="blue")["items"]
        assert address not in [one["status"]["podIP"] for one in pods]
