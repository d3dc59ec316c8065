"""Debian's Firefox, which Playwright cannot drive, through its own Marionette protocol."""

import json
import socket
import subprocess
from contextlib import contextmanager
from itertools import takewhile

from tests.support.waiting import eventually

PREFERENCES = {
    "marionette.port": 0,
    # It can then reach nothing but an address that it is given.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
}
PATIENCE_SECONDS = 120


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.command("NewSession")

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[])

    def _receive(self):
        digits = takewhile(bytes.isdigit, iter(lambda: self._stream.read(1), b""))
        return json.loads(self._stream.read(int(b"".join(digits))))


@contextmanager
def firefox(program, profile):
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    told = profile / "MarionetteActivePort"
    with subprocess.Popen(command, env={"HOME": str(profile)}) as process:
        try:
            eventually(lambda: told.exists() and told.read_text(), timeout=PATIENCE_SECONDS)
            address = "127.0.0.1", int(told.read_text())
            with (
                socket.create_connection(address, PATIENCE_SECONDS) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
