"""A lab runs users' Ryu apps beside ours, and outlives their errors."""

import json
import subprocess

import pytest

from ryu_apps.errors import InvalidError
from ryu_apps.lab.launch import NewLab, Remote
from tests.support.lab import TOPOLOGIES
from tests.support.user import User
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("lab_machine")

APP = """
from ryu.base.app_manager import RyuApp
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, set_ev_cls

class {name}(RyuApp):
    {member}

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def features(self, event):
        {handler}
"""


def app(name, member="pass", handler="pass"):
    return APP.format(name=name, member=member, handler=handler)


BROKEN = {
    "unparsed.py": ("def (:\n", "SyntaxError"),
    "unimported.py": ("import no_such_module\n", "No module named 'no_such_module'"),
    "leaving.py": ("raise SystemExit('goodbye')\n", "SystemExit: goodbye"),
    "empty.py": ("", "defines no subclass of RyuApp"),
    "select.py": (app("Shadow"), '"select" names another module'),
    "old.py": (app("Old", "OFP_VERSIONS = [1]"), "lack OpenFlow 1.3"),
    "unmade.py": (app("Unmade", "def __init__(self, **_): {}['made']"), "KeyError: 'made'"),
    "unstarted.py": (app("Unstarted", "def start(self): {}['start']"), "KeyError: 'start'"),
    "handler.py": (app("Handler", handler="1 / 0"), "ZeroDivisionError"),
}


def test_apps_that_fail_show_why_and_leave_the_rest_running(tmp_path, capsys):
    for name, (text, _) in BROKEN.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "good.py").write_text(app("Good", handler="print('hello, switch')"))
    apps = [*(tmp_path / name for name in BROKEN), tmp_path / "good.py"]
    with NewLab(TOPOLOGIES / "multitenant.yaml", apps=apps) as lab:
        assert lab.pings("red/web", "red/db", timeout=10)
        assert eventually(lambda: "hello, switch" in lab.controller_log())
    shown = capsys.readouterr().err
    for name, (_, reason) in BROKEN.items():
        assert name in shown
        assert shown.count(reason) == 1


def test_a_restart_reads_an_app_anew(tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text("1 / 0\n")
    with User() as user:
        up = user.popen(
            *("lab", "up", TOPOLOGIES / "multitenant.yaml", "--app", "ryu.app.ofctl_rest", mine),
            stderr=subprocess.PIPE,
            text=True,
        )
        assert f'File "{mine}", line 1' in up.communicate()[1]
        assert up.returncode == 0
        mine.write_text(app("Mine", handler="self.logger.info('mended')"))
        user("lab", "restart")
        assert "mended" in user("lab", "logs")
        assert json.loads(user("lab", "status", "-o", "json"))["items"][0]["appErrors"] == ""
        user("lab", "exec", "red/web", "--", "true")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("absent.py", "is not a file"),
        ("ryu.app.absent", "neither a file nor an installed module"),
        (TOPOLOGIES / "subnet.yaml", "must end in .py"),
    ],
)
def test_an_app_that_cannot_be_found_starts_no_lab(name, reason):
    with pytest.raises(InvalidError, match=reason):
        NewLab(TOPOLOGIES / "subnet.yaml", apps=[name])


def test_a_running_controller_takes_no_app():
    with pytest.raises(InvalidError, match="already running"):
        NewLab(None, controller=Remote("", "", None), apps=["ryu.app.ofctl_rest"])
