"""Runs what needs a real Kubernetes in a hub, and checks that the machine is left as it was.

./run kubernetes [PYTEST ARGS]      the tests
./run kubernetes shell [COMMAND]    the two-node cluster, with kubectl set up for it
./run kubernetes bench              the benchmarks

IMAGE_ARCHIVE may name a file from `docker save`, whose images the nodes then have too. One that is
tagged localhost/ryushift:test takes the place of the image assembled from this machine's files.
"""

import subprocess
import sys
import tempfile

from ryu_apps.errors import RyushiftError
from tests.kubernetes.rig import hub, machine, programs

# Pytest takes `testpaths` when the arguments name no test.
PYTEST = ("pytest", "--override-ini=testpaths=tests/kubernetes")
INSTALLED = "tests/kubernetes/installed"
OTHERS = {"shell": ("tests.kubernetes.shell",), "bench": ("benchmarks", "kubernetes")}


def main(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if first in ("-h", "--help", "help"):
        print(__doc__, end="")
        return 0
    module = [*OTHERS[first], *arguments[1:]] if first in OTHERS else [*PYTEST, *arguments]
    programs.fetch()
    return run_in_hub(module) if arguments else run_all_tests()


def run_all_tests() -> int:
    """In two hubs side by side, since many tests wait for a lease or a grace period to end."""
    rest = [*hub.ENDING_WITH_US, sys.executable, "-m", __package__, f"--ignore={INSTALLED}"]
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(rest, stdout=output, stderr=output) as other:
            status = run_in_hub([*PYTEST, INSTALLED])
        output.seek(0)
        print(output.read(), end="")
    return status or other.returncode


def run_in_hub(module: list[str]) -> int:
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
