import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from socketserver import UnixStreamServer

import pytest

from ryu_apps.api.client import Client
from ryu_apps.errors import InvalidError, NotFoundError, RyushiftError, UnavailableError
from tests.api.calls import pod


def test_threads_share_a_client_and_each_write_gets_its_own_revision_and_address(controller):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(controller.api.apply, (pod(f"red/p{n}") for n in range(24))))
    assert len({reply["revision"] for reply in replies}) == 24
    pods = controller.api.get("/v1/pods")["items"]
    assert len({one["status"]["podIP"] for one in pods}) == len(pods) == 27


def test_a_kept_connection_is_replaced_after_a_restart(controller):
    client = Client(controller.url)
    health = client.get("/healthz")
    controller.restart()
    assert client.get("/healthz") == health


def test_a_name_stays_a_name(unchanging):
    with pytest.raises(NotFoundError, match=r"red/a b\?c#d%é does not exist"):
        unchanging.api.get("/v1/pods/red/a b?c#d%é")


@pytest.mark.parametrize("token", [None, "wrong"])
def test_an_error_carries_its_status(unchanging, token):
    with pytest.raises(RyushiftError, match="token") as raised:
        Client(unchanging.url, token).isolate("red")
    assert (raised.value.status, raised.value.exit_code) == (401, 1)


def test_a_controller_that_is_not_there():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = "http://{}:{}".format(*unheard.getsockname())
        with pytest.raises(UnavailableError, match=f"{url}: Connection refused"):
            Client(url).get("/healthz")


@pytest.mark.parametrize(
    "url", ["", "localhost:8080", "tcp:127.0.0.1:6653", "http://", "http://a:b"]
)
def test_a_url_that_is_not_one(url):
    with pytest.raises(InvalidError, match="not the URL of a controller"):
        Client(url).get("/healthz")


def test_another_server_on_a_unix_socket_is_not_taken_for_a_controller(tmp_path):
    class Stranger(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with UnixStreamServer(str(tmp_path / "s"), Stranger) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(UnavailableError, match=r"501.*is it a ryushift controller"):
            Client(f"unix:{tmp_path}/s").get("/healthz")


def test_the_client_imports_nothing_of_the_server():
    code = "import sys, ryu_apps.api.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"msgspec", "webob", "eventlet", "yaml"} & set(loaded)
