"""The lab, under Mininet's own command. It needs no root.

    mn --custom mininet/custom.py --topo cluster,topologies/multitenant.yaml [--test pingall]
    mn --custom mininet/custom.py --topo tree,2,2 --link tc,bw=10

Any other topology than `cluster` is the underlay, and its hosts become nodes. With
`--controller remote[,ip=HOST,port=PORT]` it uses a controller that is running.
`mn` takes every name defined here in place of its own.
"""

import inspect
import os
import sys
from pathlib import Path

from mininet.util import splitArgs

try:
    from ryu_apps.errors import RyushiftError
    from ryu_apps.lab.launch import NewLab, Remote
    from ryu_apps.lab.prompt import LabNet, Prompt
except ImportError:
    # This is the system's `mn`. The one in our virtual environment can import ryushift.
    our_mn = Path(inspect.stack()[0].filename).resolve().parents[1] / ".venv/bin/mn"
    if not our_mn.exists() or our_mn.samefile(sys.argv[0]):
        sys.exit("ryushift is not installed; run ./run setup")
    os.execv(our_mn, [our_mn, *sys.argv[1:]])

CLI = Prompt
topos = {"cluster": lambda *files: [Path(str(file)) for file in files]}
UNSUPPORTED = {"switch": "default", "host": "proc"} | dict.fromkeys(
    ("nat", "innamespace", "cluster", "arp", "pin"), False
)
"""Options of `mn`, with their usual values."""
chosen = {}


def validate(options):
    for option, usual in UNSUPPORTED.items():
        if (getattr(options, option, None) or usual) != usual:
            sys.exit(f"error: the lab makes its own hosts and switches, and cannot take --{option}")
    kind, _, settings = options.link.partition(",")
    if kind not in ("default", "tc", "tcu"):
        sys.exit(f"error: the lab's links are veth pairs; give --link tc, not {kind}")
    chosen["link"] = settings
    kind, _, address = splitArgs(options.controller[0])
    if kind == "remote":
        chosen["target"] = f"tcp:{address.get('ip', '127.0.0.1')}:{address.get('port', 6653)}"


class Mininet(LabNet):
    def __init__(self, topo, xterms=False, **_):
        try:
            remote = Remote.at(chosen["target"]) if "target" in chosen else None
            super().__init__(NewLab(topo, controller=remote, link=chosen["link"], usual_ports=True))
            if xterms:
                self.startTerms()
        except RyushiftError as failure:
            sys.exit(f"error: {failure}")
        print(*self.lab.notices, f"API at {self.lab.api.url}", sep="\n", file=sys.stderr)

    def stop(self):
        super().stop()
        self.lab.down()


def findController():
    """The lab starts ryushift, so `mn` need not look for a controller."""
    return object


def cleanup():
    """Mininet's kills processes by name, all over the machine. The lab ends with `mn` anyway."""
