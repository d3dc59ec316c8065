import sys

import pytest

from ryu_apps.errors import UnavailableError
from ryu_apps.processes import finish


def test_a_program_that_overruns_is_killed_and_named():
    with pytest.raises(UnavailableError, match=r"`sleep 600` did not end within 0\.1 s"):
        finish(["sleep", "600"], 0.1)


def test_so_is_one_inside_the_controller_where_eventlet_has_patched_subprocess():
    script = "import ryu_apps.openflow.framework; from ryu_apps.processes import finish;"
    script += "finish(['sleep', '600'], 0.1, capture_output=True)"
    done = finish([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UnavailableError: `sleep 600` did not end" in done.stderr
