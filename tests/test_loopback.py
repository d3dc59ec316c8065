import socket
from contextlib import ExitStack

import pytest

from ryu_apps.loopback import LOOPBACK, reserve_port


def test_a_reserved_port_is_kept_for_the_server_that_names_it():
    with ExitStack() as held:
        ports = [reserve_port(held) for _ in range(500)]
        assert len(set(ports)) == 500
        held.enter_context(socket.create_server((LOOPBACK, ports[0])))
        with pytest.raises(OSError, match="in use"):
            reserve_port(held, ports[0])
