"""`python -m tests.kernel [PYTEST ARGS]`: tests on the kernel datapath, in a QEMU guest."""

import compileall
import sys

from ryu_apps.errors import RyushiftError
from tests.kernel import guest
from tests.support.lab import ROOT

DEFAULT = [
    "tests/lab/test_delay_and_loss.py",
    "tests/node/cni/test_ports.py",
    "tests/pipelines/openshift/test_chains.py",
    "tests/pipelines/openshift/test_isolation.py",
    "tests/pipelines/openshift/test_policy.py",
    "tests/services/test_frontends.py",
    "tests/services/test_services.py",
    "tests/services/test_tenancy.py",
]
PYTEST = (sys.executable, "-m", "pytest", "-p", "tests.kernel.witness", "--verbose")


def main(arguments: list[str]) -> int:
    # The guest is slow to compile, and cannot keep the result.
    compileall.compile_dir(ROOT / "ryu_apps", quiet=1)
    # Pytest takes `testpaths` when the arguments name no test.
    default = f"--override-ini=testpaths={' '.join(DEFAULT)}"
    return guest.run(["env", "RYUSHIFT_DATAPATH=kernel", *PYTEST, default, *arguments], ROOT)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except RyushiftError as error:
        sys.exit(f"tests.kernel: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
