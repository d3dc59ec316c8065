"""`reach -f` and `check` run in any CI: with no Open vSwitch, no Ryu and nothing of Unix."""

import subprocess
import sys
from pathlib import Path

import pytest

SHOP = Path(__file__).parents[2] / "topologies/shop.yaml"
BARE = """
import sys
absent = "fcntl grp pwd resource termios eventlet mininet os_ken ryu urllib3"
sys.modules.update(dict.fromkeys(absent.split()))
from ryu_apps.cli import main
main()
"""


@pytest.mark.parametrize(("command", "says"), [("reach", "shop"), ("check", "6 NetworkPolicies")])
def test_a_question_about_files_needs_only_python(command, says, tmp_path):
    argv = [sys.executable, "-c", BARE, command, "-f", SHOP]
    done = subprocess.run(argv, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert says in done.stdout + done.stderr
