"""A cluster leaves nothing on the machine, even when its run is killed.

This hub stands for the machine, since every process and file in it is ours.
"""

import json
import socket
import subprocess
import sys
from pathlib import Path

from tests.kubernetes.rig import hub, images, machine
from tests.kubernetes.rig.waiting import PATIENCE, settles

SCRIPT = f"""set -e
kubectl run web --image {images.BUSYBOX} >&2
kubectl wait pod/web --for=condition=Ready --timeout={PATIENCE}s >&2
node-1 touch /etc/cni/new /var/lib/kubelet/new
node-1 sh -c 'test ! -w /usr && test ! -w /proc/sys/vm/swappiness'
echo "$HUB_CGROUPS"
sleep 999
"""


def test_a_run_that_is_killed_leaves_no_process_mount_cgroup_file_or_sysctl():
    def traces():
        return {
            "processes": {path.name for path in Path("/proc").glob("[0-9]*")},
            "mounts": set(Path("/proc/self/mounts").read_text().splitlines()),
            "files": set(hub.FOLDER.rglob("*")),
            "devices": set(socket.if_nameindex()),
        }

    before, survey = traces(), machine.survey("none")
    shell = [sys.executable, "-m", "tests.kubernetes", "shell", "--network=bridge"]
    with subprocess.Popen([*shell, "sh", "-c", SCRIPT], stdout=subprocess.PIPE, text=True) as run:
        try:
            own = [Path(cgroup) for cgroup in json.loads(run.stdout.readline()).values()]
            assert all(cgroup.exists() for cgroup in own)
        finally:
            run.kill()
    settles(lambda: {k: new for k, now in traces().items() if (new := now - before[k])}, {})
    assert machine.survey(own[0].name) == survey
