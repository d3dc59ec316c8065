"""`python -m tests.kubernetes [PYTEST ARGS]`: the tests that need a real Kubernetes, in a hub."""

import sys

from ryu_apps.errors import RyushiftError
from tests.kubernetes.rig import hub, programs

# Pytest takes `testpaths` when the arguments name no test.
PYTEST = (sys.executable, "-m", "pytest", "--override-ini=testpaths=tests/kubernetes")


def main(arguments: list[str]) -> int:
    programs.fetch()
    return hub.run([*PYTEST, *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except RyushiftError as error:
        sys.exit(f"run: kubernetes: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
