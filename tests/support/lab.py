"""A lab on the real `ryu-manager`, which a test can kill and restart."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab, Remote
from tests.support.controller import Controller

ROOT = Path(__file__).parents[2]
TOPOLOGIES = ROOT / "topologies"


class ControlledLab(NewLab):
    def __init__(self, manifests: str | Path | list[Path], controller: Controller) -> None:
        self.controller = controller
        remote = Remote(controller.target, controller.url, controller.api.token)
        super().__init__(manifests, controller=remote)
        self.env = {
            **controller.env,
            "RYUSHIFT_HOME": str(self.record.home),
            "RYUSHIFT_LAB": self.record.name,
            "RYUSHIFT_TOKEN": controller.api.token,
        }
        """What a `ryushift` command needs to find this lab and its controller."""
