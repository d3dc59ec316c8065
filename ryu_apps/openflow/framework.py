"""The one import of Ryu, or of os-ken where Ryu is not installed; and what we set right in them."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from typing import Any, cast

import ryu_apps.openflow.ryu_compatibility  # noqa: F401  (before eventlet, and in case no .pth file ran)

# isort: split
import eventlet
from eventlet.queue import LightQueue
from eventlet.semaphore import Semaphore

from ryu_apps.openflow import app_messages, listeners, replies
from ryu_apps.openflow.app_line import AppLine
from ryu_apps.openflow.channel import FIRST_XID, Channel, DisconnectedError, Reply
from ryu_apps.openflow.messages import HEADER, VERSION, Message, Type
from ryu_apps.openflow.replies import Port
from ryu_apps.state.addresses import mac_number, mac_text
from ryu_apps.tls import certified_name

if not eventlet.patcher.is_monkey_patched("thread"):  # `ryu-manager` has done it by now
    eventlet.monkey_patch()

IS_RYU = find_spec("ryu") is not None
MOST_POSTED_BYTES = 32 << 20
_PACKET_INS_BETWEEN_PAUSES = 256
_READ_BYTES = 16 << 10
_USUAL_PORT = 6653


def _part(name: str) -> Any:
    return import_module(f"{'ryu' if IS_RYU else 'os_ken'}.{name}")


_cfg, _app_manager = _part("cfg"), _part("base.app_manager")
_controller, _handler = _part("controller.controller"), _part("controller.handler")

CONF = _cfg.CONF
App: Any = _app_manager.RyuApp if IS_RYU else _app_manager.OSKenApp
Event: Any = _part("controller.event").EventBase
events = _part("controller.ofp_event")
on: Callable[..., Callable[[Callable[..., None]], Callable[..., None]]] = _handler.set_ev_cls
CONNECTED, DISCONNECTED = _handler.MAIN_DISPATCHER, _handler.DEAD_DISPATCHER

if IS_RYU:
    _wsgi = _part("app.wsgi")
else:
    CONF.register_cli_opts([_cfg.StrOpt("wsapi-host"), _cfg.IntOpt("wsapi-port", default=8080)])

# Ryu would listen on every address, and keep a silent switch for ever.
CONF.set_default("ofp_listen_host", "127.0.0.1")
CONF.set_default("wsapi_host", "127.0.0.1")
CONF.set_default("echo_request_interval", 5.0)
CONF.set_default("maximum_unreplied_echo_requests", 2)
CONF.set_default("socket_timeout", 15.0)
_controller.StreamServer = listeners.OpenFlowServer


def _certificates() -> listeners.Certificates:
    return listeners.Certificates(CONF.ctl_cert, CONF.ctl_privkey, CONF.ca_certs)


def use_certificates(files: listeners.Certificates) -> None:
    """Listen as if these had been given on the command line."""
    for option, path in zip(("ctl_cert", "ctl_privkey", "ca_certs"), files, strict=True):
        CONF.set_override(option, path)


_send, _set_xid = _controller.Datapath.send, _controller.Datapath.set_xid


def _send_for_apps(datapath: Any, data: bytes, close_socket: bool = False) -> bool:
    """Stands in for `Datapath.send`, through which all that Ryu and its apps write passes."""
    if close_socket or not datapath.send_q:
        return bool(_send(datapath, data, close_socket))
    _line_of(datapath).submit(bytes(data))
    return True


def _set_low_xid(datapath: Any, message: Any) -> int:
    datapath.xid %= FIRST_XID - 1
    return int(_set_xid(datapath, message))


_controller.Datapath.send, _controller.Datapath.set_xid = _send_for_apps, _set_low_xid


def _line_of(datapath: Any) -> AppLine:
    apps = _app_manager.SERVICE_BRICKS

    def event_for(message: bytes) -> Any:
        parsed = _parser.msg_parser(datapath, *HEADER.unpack_from(message), bytearray(message))
        return events.ofp_msg_to_ev(parsed)

    def observers(event: Any) -> list[Any]:
        names = datapath.ofp_brick.get_observers(event, datapath.state)
        return [apps[name] for name in names if name in apps]

    if not hasattr(datapath, "app_line"):
        datapath.app_line = AppLine(partial(_send, datapath), apps, event_for, observers)
    return cast("AppLine", datapath.app_line)


class DatapathChannel(Channel):
    """Our conversation with a switch, on the connection that Ryu holds."""

    def __init__(self, datapath: Any) -> None:
        self.datapath_id: int = datapath.id
        self.address = ":".join(map(str, datapath.address[:2]))
        self.certified = certified_name(datapath.socket) if all(_certificates()) else None
        """The only node that it may be. None where switches show no certificates."""
        self.datapath = datapath
        self.apps = _line_of(datapath)
        self._inbox = LightQueue()
        self._posted = bytearray()
        self._asking = Semaphore()
        self.is_monitored = False
        """Whether the switch has been asked, on this connection, to report changes of flows."""
        self.pause: Callable[[], object] = eventlet.sleep
        """Lets other green threads run amid a long request, the one that sends it among them."""
        self.on_tampering: Callable[[], None] = lambda: None
        """Called when the switch's flow monitor tells of a change that was not ours."""
        self.on_packet_in: Callable[[replies.Properties], None] | None = None
        """Takes each NXT_PACKET_IN2 that has userdata, in place of Ryu's apps."""
        _channels[datapath] = self
        # Ryu would make two system calls for each message, though it copes with several at once.
        receive = datapath.socket.recv
        datapath.socket.recv = lambda size: receive(max(size, _READ_BYTES))

    def send(self, data: bytes) -> None:
        _send(self.datapath, data)

    def flush(self) -> None:
        self.pause()

    def ask(self, requests: Iterable[Message], *, in_bundle: bool = False) -> list[Reply]:
        with self._asking:
            return super().ask(requests, in_bundle=in_bundle)

    def post(self, data: bytes) -> None:
        """Send soon, without waiting; a switch that has stopped reading loses what overflows."""
        if not self._posted:
            if (queue := self.datapath.send_q) and queue.empty():  # so `send` cannot block
                self.send(data)
                return
            eventlet.spawn_n(self._send_posted)
        if len(self._posted) < MOST_POSTED_BYTES:
            self._posted += data

    def _send_posted(self) -> None:
        while size := len(self._posted):
            self.send(bytes(self._posted))
            del self._posted[:size]

    @property
    def is_open(self) -> bool:
        return self.datapath in _channels

    def receive(self) -> bytes:
        if not self.is_open or not (message := self._inbox.get()):
            raise DisconnectedError("the switch closed its connection")
        return bytes(message)

    def ports(self) -> dict[str, Port]:
        return {
            port.name.decode(errors="replace"): Port(number, mac_text(mac_number(port.hw_addr)))
            for number, port in self.datapath.ports.items()
        }

    def close(self) -> None:
        del _channels[self.datapath]
        # Or a cycle would keep the bridge's flows in memory.
        self.on_tampering, self.on_packet_in = lambda: None, None
        self._inbox.put(b"")


_channels: dict[Any, DatapathChannel] = {}
channel_of = _channels.get
_packet_ins = count(1)
_parser = _part("ofproto.ofproto_v1_3_parser")
# Other apps would lose a whole dump of our flows: Ryu cannot parse a `controller` action that
# has a meter, nor `ofctl_rest` print a resubmit. Both become merely opaque.
del _parser.NXAction._subtypes[_parser.NXActionController2._subtype]
_parser.NXAction.data = b""


@_part("ofproto.ofproto_parser").register_msg_parser(VERSION)  # type: ignore[untyped-decorator]
def _parse(datapath: Any, version: int, kind: int, length: int, xid: int, message: bytes) -> Any:
    """Take our own replies and packet-ins unparsed, which is many times quicker."""
    channel = channel_of(datapath)
    if channel and xid >= FIRST_XID:
        channel._inbox.put(message)
    elif channel and channel.on_packet_in and replies.is_packet_in(message):
        properties = replies.packet_in_properties(bytes(message))
        if plain := app_messages.plain_packet_in(properties):
            channel.apps.deliver(plain)
        else:
            channel.on_packet_in(properties)
        if not next(_packet_ins) % _PACKET_INS_BETWEEN_PAUSES:
            eventlet.sleep()
    elif channel and channel.is_monitored and replies.is_flow_report(message):
        if replies.reports_others(message):
            channel.on_tampering()
    elif _is_screened(datapath, message):
        _line_of(datapath).deliver(bytes(message))
    else:
        return _parser.msg_parser(datapath, version, kind, length, xid, message)
    return None


def _is_screened(datapath: Any, message: bytes) -> bool:
    """Whether it tells of a flow on what is, or may turn out to be, a node's bridge."""
    is_about_flows = message[1] == Type.PACKET_IN or replies.is_flow_statistics(message)
    return is_about_flows and not _line_of(datapath).is_direct


def _openflow_port() -> tuple[str, int]:
    """With its protocol: "tcp" or "ssl"."""
    files = _certificates()
    protocol = "ssl" if files.certificate and files.key else "tcp"
    return protocol, CONF[f"ofp_{protocol}_listen_port"] or _USUAL_PORT


def listen_early() -> None:
    """Let switches queue while the store is read. One that is refused waits a second more."""
    listeners.open_early(CONF.ofp_listen_host, _openflow_port()[1])


def serve_rest(
    ours: listeners.Application,
    serves: Callable[[str], bool],
    guarded: Callable[[listeners.Application], listeners.Application],
) -> None:
    """Serve our REST API on Ryu's port, in front of the routes of any other Ryu apps."""
    theirs = None
    if IS_RYU:
        contexts = _app_manager.AppManager.get_instance().contexts.values()
        theirs = next((app for app in contexts if isinstance(app, _wsgi.WSGIApplication)), None)
        theirs = theirs and guarded(theirs)
        _wsgi.start_service = lambda _: None

    openflow = _openflow_port()

    def both(environ: dict[str, Any], start_response: Any) -> Any:
        environ[listeners.OPENFLOW] = openflow
        app = theirs if theirs and not serves(environ["PATH_INFO"]) else ours
        return app(environ, start_response)

    listeners.serve_http(both, CONF.wsapi_host, CONF.wsapi_port, _certificates())


def run(app: str, arguments: Sequence[str]) -> None:
    """What `ryu-manager APP ARGUMENTS…` does."""
    if IS_RYU:
        sys.argv[1:] = [*arguments, app]
        _part("cmd.manager").main()
        return
    log = _part("log")
    log.early_init_log(logging.DEBUG)
    CONF.register_cli_opt(_cfg.MultiStrOpt("app", positional=True, default=[]))
    CONF(args=[*arguments, app], project="os_ken")
    log.init_log()
    _app_manager.AppManager.run_apps(CONF.app)
