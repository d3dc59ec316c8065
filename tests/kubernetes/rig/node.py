"""A node: a real kubelet and containerd, in namespaces of their own inside the hub."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

from tests.kubernetes.rig import hub, images, node_init, programs
from tests.kubernetes.rig.control_plane import ControlPlane

DNS_SERVICE = "172.30.0.10"

CONTAINERD = f"""
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{images.BUSYBOX}"
  restrict_oom_score_adj = true  # a lower score needs CAP_SYS_RESOURCE, which root may lack
  disable_apparmor = true  # its profile would be loaded for the whole machine
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "{node_init.CNI_PROGRAMS}"
    conf_dir = "{node_init.CNI_CONFIGURATION}"
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "clusterDNS": [DNS_SERVICE],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    # It leaves the machine alone.
    "protectKernelDefaults": True,
    "cgroupDriver": "cgroupfs",
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "100Mi"},
    "imageGCHighThresholdPercent": 100,
    # It keeps no test waiting.
    "maxPods": 250,
    "kubeAPIQPS": 500,
    "kubeAPIBurst": 500,
    "nodeStatusUpdateFrequency": "2s",
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "1s"},
}


class Node:
    def __init__(self, number: int, plane: ControlPlane, archive: Path):
        self.number, self.name = number, f"node-{number}"
        self.address = f"{hub.ADDRESS}{number}"
        self.folder = plane.folder / self.name
        self._plane, self._archive = plane, archive

    def __enter__(self):
        self._configure()
        arguments = [self.name, self.address, self.folder, self._archive]
        # As on a real node, `python3` is the system's, which has no ryushift.
        path = os.pathsep.join([*map(str, programs.FOLDERS), os.defpath, os.environ["PATH"]])
        with (self.folder / "init.log").open("w") as log:
            self._process = subprocess.Popen(
                [*node_init.COMMAND, "namespaces", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"PATH": path},
                cwd=programs.CHECKOUT,
                start_new_session=True,
            )
        with self._process.stdin, self._process.stdout:
            assert self._process.stdout.readline(), self.log("init")
            veth = "type", "veth", "peer", "name", "eth0", "netns", str(self._process.pid)
            hub.call("ip", "link", "add", self.name, "up", "master", hub.BRIDGE, *veth)
        return self

    def __exit__(self, *_):
        subprocess.run(["ip", "link", "delete", self.name], capture_output=True)
        self._process.kill()
        self._process.wait()

    @property
    def entering(self) -> list[str]:
        """What to put before a command that is to run on this node."""
        own = f"/proc/{self._process.pid}/ns"
        kinds = {"net": "net", "mount": "mnt", "uts": "uts", "pid": "pid_for_children"}
        return ["nsenter", *(f"--{option}={own}/{name}" for option, name in kinds.items())]

    def run(self, *command, input: str = "") -> str:
        """What a command prints on this node."""
        whole = [*self.entering, *map(str, command)]
        done = subprocess.run(whole, input=input, capture_output=True, text=True)
        assert not done.returncode, f"{self.name}: {command}: {done.stderr}{done.stdout}"
        return done.stdout

    def path(self, path: Path | str) -> Path:
        """Where the hub finds one of this node's files."""
        return Path(f"/proc/{self._process.pid}/root{path}")

    def pause_kubelet(self) -> None:
        """From now on it starts no pod. Those that run go on."""
        self.run("sh", "-c", f"kill -STOP {(self.folder / 'kubelet.pid').read_text()}")

    def log(self, program: str) -> str:
        return (self.folder / f"{program}.log").read_text(errors="replace")

    def require_running(self) -> None:
        if self._process.poll() is not None:
            logs = [self.log(log.stem)[-2000:] for log in self.folder.glob("*.log")]
            raise AssertionError("\n".join([f"{self.name} has ended:", *logs]))

    def _configure(self) -> None:
        self.folder.mkdir()
        (self.folder / "containerd.toml").write_text(CONTAINERD)
        clients = {"x509": {"clientCAFile": str(self._plane.authority.certificate)}}
        (self.folder / "kubelet.json").write_text(json.dumps(KUBELET | {"authentication": clients}))
        kubeconfig = self._plane.kubeconfig_of_user(f"system:node:{self.name}", "system:nodes")
        shutil.copy(kubeconfig, self.folder / "kubeconfig")
