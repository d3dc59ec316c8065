"""Runs what needs a real Kubernetes in a hub, and checks that the machine is left as it was.

./run kubernetes [PYTEST ARGS]      the tests
./run kubernetes shell [COMMAND]    the two-node cluster, with kubectl set up for it
./run kubernetes bench              the benchmarks

IMAGE_ARCHIVE may name a file from `docker save`, whose images the nodes then have too. One that is
tagged localhost/ryushift:test takes the place of the image assembled from this machine's files.
"""

import sys

from ryu_apps.errors import RyushiftError
from tests.kubernetes.rig import hub, machine, programs

# Pytest takes `testpaths` when the arguments name no test.
PYTEST = ("pytest", "--override-ini=testpaths=tests/kubernetes")
OTHERS = {"shell": ("tests.kubernetes.shell",), "bench": ("benchmarks", "kubernetes")}


def main(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if first in ("-h", "--help", "help"):
        print(__doc__, end="")
        return 0
    module = [*OTHERS[first], *arguments[1:]] if first in OTHERS else [*PYTEST, *arguments]
    programs.fetch()
    name = hub.new_name()
    before = machine.survey(name)
    status = hub.run([sys.executable, "-m", *module], name)
    if changed := before ^ machine.survey(name):
        raise RyushiftError("\n  ".join(["the machine is not as it was:", *sorted(changed)]))
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except RyushiftError as error:
        sys.exit(f"run: kubernetes: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
