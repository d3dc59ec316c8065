"""The Unix socket at which the agent takes the plugin's calls."""

from __future__ import annotations

import logging
import os
import socket
import socketserver
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from ryu_apps.errors import RyushiftError
from ryu_apps.node.cni import plugin
from ryu_apps.node.cni.protocol import LARGEST_CALL, Call, CniError, Code, read_call
from ryu_apps.node.cni.sandboxes import Sandboxes
from ryu_apps.node.host.namespaces import OpenedNamespace, is_network_namespace
from ryu_apps.node.host.record import OWN_NETWORK
from ryu_apps.supervisor import record_failure

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 10


class PluginServer(socketserver.ThreadingUnixStreamServer):
    """Only root may call. Each call has a thread, so a pod that waits holds up no other."""

    daemon_threads, request_queue_size = True, 1024

    def __init__(self, path: Path, sandboxes: Sandboxes) -> None:
        path.unlink(missing_ok=True)
        super().__init__(str(path), socketserver.BaseRequestHandler)
        path.chmod(0o600)
        self._sandboxes = sandboxes

    def finish_request(self, request: Any, client_address: Any) -> None:
        with ExitStack() as received, suppress(OSError):  # the runtime has killed the plugin
            request.settimeout(_REQUEST_SECONDS)
            data, descriptors, _, _ = socket.recv_fds(request, 1, 1)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
                received.callback(os.close, descriptor)
            while more := request.recv(1 << 16):
                data = (data + more)[: LARGEST_CALL + 1]
            request.sendall(self._answer(data, descriptors))

    def _answer(self, request: bytes, descriptors: list[int]) -> bytes:
        version, subject = plugin.VERSIONS[-1], "a call"
        try:
            call = read_call(request)
            version, subject = call.configuration.cni_version, f"{call.command} {call.container}"
            return b"\0" + self._carry_out(call, descriptors)
        except CniError as error:
            code, message = error.code, str(error)
        except (RyushiftError, OSError) as error:
            code, message = Code.TRY_AGAIN_LATER, str(error)
        except Exception as error:
            code, message = Code.BUG, record_failure("plugin", error)
        log.warning("%s failed: %s", subject, message)
        return b"\1" + msgspec.json.encode({"cniVersion": version, "code": code, "msg": message})

    def _carry_out(self, call: Call, descriptors: list[int]) -> bytes:
        if call.command == "ADD":
            return msgspec.json.encode(self._sandboxes.add(call, _namespace(call, descriptors)))
        if call.command == "CHECK":
            self._sandboxes.check(call, _namespace(call, descriptors))
        else:
            self._sandboxes.delete(call)
        return b""


def _namespace(call: Call, descriptors: list[int]) -> OpenedNamespace:
    if not descriptors or not is_network_namespace(inside := OpenedNamespace(descriptors[0])):
        raise CniError(Code.INVALID_VARIABLE, f'CNI_NETNS "{call.netns}" is no network namespace')
    if OWN_NETWORK.samefile(inside.path):
        raise CniError(
            Code.INVALID_VARIABLE, f'CNI_NETNS "{call.netns}" belongs to the node itself'
        )
    return inside
