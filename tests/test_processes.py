import pytest

from ryu_apps.errors import UnavailableError
from ryu_apps.processes import finish


def test_a_program_that_overruns_is_killed_and_named():
    with pytest.raises(UnavailableError, match=r"`sleep 600` did not end within 0\.1 s"):
        finish(["sleep", "600"], 0.1)
