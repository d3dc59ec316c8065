"""A client with several controllers, and one that speaks TLS."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ryu_apps.api.client import Client
from ryu_apps.errors import InvalidError, UnavailableError
from tests.support.certificates import certificate
from tests.support.controller import Controller
from tests.support.manifests import namespace, text
from tests.support.team import TOKEN, any_of, frozen


def has(controller, name):
    return name in str(controller.api.get("/v1/namespaces"))


def test_a_write_passes_over_a_frozen_controller_and_never_reaches_it():
    env = {"RYUSHIFT_TOKEN": TOKEN}
    with Controller(env=env) as first, Controller(env=env) as second:
        api = any_of([first, second])
        with frozen(first.process.pid):
            api.apply(text(namespace("late")))
        assert (has(first, "late"), has(second, "late")) == (False, True)
        second.kill()
        assert api.get("/healthz")["revision"] == first.api.get("/healthz")["revision"]
        first.kill()
        with pytest.raises(UnavailableError, match=f"{first.url}.*{second.url}"):
            api.get("/healthz")


class Healthy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"status": "ok"}')


def test_https_checks_the_server_and_shows_a_certificate(tmp_path, monkeypatch):
    theirs, ours = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours[0])
    tls.load_cert_chain(*theirs)
    tls.verify_mode = ssl.CERT_REQUIRED
    with HTTPServer(("127.0.0.1", 0), Healthy) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api = Client(f"https://127.0.0.1:{server.server_port}")
        with pytest.raises(UnavailableError, match="is not trusted"):
            api.get("/healthz")
        monkeypatch.setenv("RYUSHIFT_CACERT", theirs[0])
        with pytest.raises(UnavailableError):
            api.get("/healthz")
        monkeypatch.setenv("RYUSHIFT_CERT", ours[0])
        with pytest.raises(InvalidError, match=r"cannot load .*RYUSHIFT_CERT"):
            api.get("/healthz")
        monkeypatch.setenv("RYUSHIFT_KEY", ours[1])
        assert api.get("/healthz") == {"status": "ok"}
        server.shutdown()
