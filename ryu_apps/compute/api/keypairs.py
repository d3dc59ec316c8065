"""Key pairs: public keys that a server finds on its config drive."""

from __future__ import annotations

from typing import Any

from webob import Request, Response

from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Routes
from ryu_apps.compute.api import calls
from ryu_apps.compute.api.calls import COMPUTE, PROJECT, Body, Json, Page, reply
from ryu_apps.compute.resources.keys import fingerprint
from ryu_apps.compute.resources.servers import KeyPair, KeyPairSpec
from ryu_apps.compute.steps import submit
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import ConflictError
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key, every

routes = Routes()

KEYPAIRS = f"{COMPUTE}/os-keypairs"


class NewKeyPair(Body, frozen=True):
    name: str
    public_key: str = ""
    type: str = "ssh"


class Create(Body, frozen=True):
    keypair: Any


@routes.get(KEYPAIRS)
def list_keypairs(plane: ControlPlane, query: Page, request: Request) -> Json:
    found = calls.page(query, by_name(plane.cluster.find(every(KeyPair))), lambda pair: pair.name)
    links = calls.page_links(request, query, "keypairs", [pair.name for pair in found])
    return {"keypairs": [_shown(request, pair) for pair in found], **links}


@routes.get(f"{KEYPAIRS}/{{name}}")
def get(plane: ControlPlane, request: Request, name: str) -> Json:
    return _shown(request, plane.cluster.require(KeyPair, name))


@routes.post(KEYPAIRS)
def create(plane: ControlPlane, request: Request, body: Create) -> Response:
    new = calls.unwrap(body.keypair, NewKeyPair, "keypair")
    if new.type != "ssh" or not new.public_key:
        raise calls.unsupported("making keys, or X.509: give an SSH key as public_key")
    pair = KeyPair(metadata=calls.made_here(new.name), spec=KeyPairSpec(new.public_key))

    def edit(draft: Draft) -> None:
        if draft.at(pair.key):
            raise ConflictError(f"{pair.key} already exists.")
        submit(draft, pair)

    plane.revisions.write(edit)
    return reply(_shown(request, pair), 201 if calls.version(request) >= 2 else 200)


@routes.delete(f"{KEYPAIRS}/{{name}}")
def delete(plane: ControlPlane, request: Request, name: str) -> Response:
    plane.revisions.write(lambda draft: admit.delete(draft, Key(KeyPair.__name__, "", name)))
    return reply(None, 204 if calls.version(request) >= 2 else 202)


def _shown(request: Request, pair: KeyPair) -> Json:
    facts = {
        "name": pair.name,
        "public_key": pair.spec.public_key,
        "fingerprint": fingerprint("public_key", pair.spec.public_key),
        "user_id": PROJECT,
    }
    return {"keypair": facts | ({"type": "ssh"} if calls.version(request) >= 2 else {})}
