"""The Ryu app: `ryu-manager ryu_apps.controller`. It hands Ryu's events to `control`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ryu_apps.openflow import framework  # first: it prepares eventlet for all that follows

# isort: split
from ryu_apps import apps
from ryu_apps.api.app import create_app
from ryu_apps.api.freshness import kept_fresh
from ryu_apps.control.apps.feed import Feed
from ryu_apps.control.start import follows_kubernetes, start_plane
from ryu_apps.errors import RyushiftError
from ryu_apps.home import ensure_token, home
from ryu_apps.openflow.framework import CONNECTED, DISCONNECTED, channel_of, events, on
from ryu_apps.openflow.listeners import Certificates, give_up
from ryu_apps.openflow.messages import VERSION

PORT_DELETED = 1


class Ryushift(framework.App):  # type: ignore[misc]
    OFP_VERSIONS = [VERSION]
    _EVENTS = [apps.EventNodeReady, apps.EventPod, apps.EventTenant, apps.EventBinding]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not follows_kubernetes():  # which must have its first list and its certificates
            framework.listen_early()
        try:
            plane = start_plane(home(), framework.CONF.wsapi_host, framework.CONF.wsapi_port)
            if (live := plane.kubernetes) and live.authority and live.certificates:
                framework.use_certificates(Certificates(*live.certificates))
                token = live.authority.token
            else:
                token = ensure_token(home())
            api = create_app(plane, token, framework.CONF.wsapi_host)
        except RyushiftError as error:
            give_up(error, error.exit_code)
        except OSError as error:
            give_up(error)
        framework.serve_rest(kept_fresh(api, plane), api.serves, api.guarded)
        self._plane, self._switches = plane, plane.switches
        apps.attach(plane)

    def start(self) -> Any:
        """Ryu calls this once every app is made, and has said which events it wants."""
        if self.observers:
            Feed(self._plane, self.send_event_to_observers)
        return super().start()

    @on(events.EventOFPStateChange, [CONNECTED, DISCONNECTED])
    def _state_changed(self, event: Any) -> None:
        if event.state == CONNECTED:
            self._switches.connected(framework.DatapathChannel(event.datapath))
        elif channel := channel_of(event.datapath):
            self._switches.disconnected(channel)

    @on(events.EventOFPPortStateChange, CONNECTED)
    def _port_changed(self, event: Any) -> None:
        if channel := channel_of(event.datapath):
            self._switches.port_changed(
                channel, event.port_no, deleted=event.reason == PORT_DELETED
            )


def main(arguments: Sequence[str]) -> None:
    """Run as `ryu-manager` would, given its options."""
    framework.run("ryu_apps.controller", arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
