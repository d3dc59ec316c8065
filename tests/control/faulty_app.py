"""A Ryu app that breaks the controller beside it, on the word of a file in its home."""

import os
from pathlib import Path

from ryu.base.app_manager import RyuApp

from ryu_apps.control.bridge import Bridge
from ryu_apps.pipelines.openshift import policy

HOME = Path(os.environ["RYUSHIFT_HOME"])


def failing_while(name, work):
    def maybe(*arguments):
        if (HOME / name).exists():
            raise RuntimeError(f"broken {name}")
        return work(*arguments)

    return maybe


Bridge.push = failing_while("push", Bridge.push)
policy.numbered_port_flows = failing_while("rule", policy.numbered_port_flows)


class Faulty(RyuApp):
    pass
