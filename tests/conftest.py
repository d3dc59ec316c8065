import os
import signal
import socket
import tempfile
from contextlib import ExitStack

import pytest

from ryu_apps.errors import UnavailableError
from ryu_apps.lab import machine
from tests.kubernetes.rig import hub
from tests.support.controller import Controller
from tests.support.lab import ControlledLab

collect_ignore = [] if hub.is_inside() else ["kubernetes"]  # `./run kubernetes` runs those

# A background job inherits SIGINT as ignored, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_home():
    """No test meets the user's labs, store, images, settings or resolver."""
    with (
        tempfile.TemporaryDirectory(prefix="ryushift-") as folder,
        pytest.MonkeyPatch.context() as patch,
        socket.socket(type=socket.SOCK_DGRAM) as silent_resolver,
    ):
        for name in [name for name in os.environ if name.startswith("RYUSHIFT_")]:
            if name != "RYUSHIFT_DATAPATH":
                patch.delenv(name)
        patch.setenv("RYUSHIFT_HOME", folder)
        patch.setenv("RYUSHIFT_IMAGES", f"{folder}/images")
        silent_resolver.bind(("127.0.0.1", 0))
        patch.setenv("RYUSHIFT_DNS", f"127.0.0.1:{silent_resolver.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def lab_machine():
    """Skips where no lab can run, except in CI."""
    try:
        machine.require()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture(scope="module")
def start_lab(lab_machine):
    """Starts labs from YAML text or paths; they last for the module. Options go to `Controller`."""
    with ExitStack() as started:

        def start(manifests, **options) -> ControlledLab:
            controller = started.enter_context(Controller(**options))
            return started.enter_context(ControlledLab(manifests, controller))

        yield start
