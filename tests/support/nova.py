"""Nova's API, called over plain HTTP."""

from __future__ import annotations

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ryu_apps.api.client import Client
from tests.support.waiting import eventually


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any

    @property
    def message(self) -> str:
        [fault] = self.body.values()
        return fault["message"]


class Nova:
    def __init__(self, api: Client) -> None:
        self.api = api

    def call(self, method, path, body=None, *, version="2.61", headers=None) -> Reply:
        """A path with no leading slash is under the compute API. A header of None is left out."""
        given = {"X-Auth-Token": self.api.token, "OpenStack-API-Version": f"compute {version}"}
        given = {name: value for name, value in (given | (headers or {})).items() if value}
        path = path if path.startswith("/") else f"/compute/v2.1/{path}"
        with closing(HTTPConnection(urlsplit(self.api.url).netloc, timeout=60)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), given)
            response = connection.getresponse()
            return Reply(response.status, json.loads(response.read() or "null"), response.headers)

    def ok(self, method, path, body=None, **options):
        reply = self.call(method, path, body, **options)
        assert reply.status < 300, reply.body
        return reply.body

    def create(self, name, *, network=None, image="namespace", flavor="1", group=None, **fields):
        networks = [{"uuid": network}] if network else "none"
        server = {"name": name, "imageRef": image, "flavorRef": flavor, "networks": networks}
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        return self.call("POST", "servers", {"server": server | fields} | hints)

    def boot(self, name, **options) -> str:
        """The new server's id."""
        reply = self.create(name, **options)
        assert reply.status == 202, reply.body
        return reply.body["server"]["id"]

    def show(self, server: str) -> dict:
        return self.ok("GET", f"servers/{server}")["server"]

    def wait(self, server: str, status: str = "ACTIVE", **options) -> dict:
        eventually(lambda: self.show(server)["status"] in (status, "ERROR"), **options)
        shown = self.show(server)
        assert shown["status"] == status, shown.get("fault")
        return shown

    def address(self, server: str) -> str:
        return next(iter(self.show(server)["addresses"].values()))[0]["addr"]

    def console(self, server: str) -> str:
        return self.ok("POST", f"servers/{server}/action", {"os-getConsoleOutput": {}})["output"]

    def remove(self, *servers: str) -> None:
        for server in servers:
            self.ok("DELETE", f"servers/{server}")
        eventually(lambda: all(self.call("GET", f"servers/{s}").status == 404 for s in servers))
