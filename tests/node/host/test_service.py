import shutil
import subprocess

import pytest

from ryu_apps.node.host import service


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(tmp_path):
    units = [tmp_path / f"ryushift-{name}.service" for name in ("node", "controller")]
    units[0].write_text(service.unit("node", {"RYUSHIFT_HOME": '/srv/a "b" 100%\\\n'}))
    units[1].write_text(service.unit("controller"))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0
    assert "ryushift" not in done.stdout + done.stderr
