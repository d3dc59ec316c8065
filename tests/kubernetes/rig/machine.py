"""What a cluster could leave on the machine, were it not shut in."""

from pathlib import Path

from tests.kubernetes.rig import cgroups
from tests.kubernetes.rig.node_init import KUBELET_SYSCTLS

FOLDERS = (
    *("/etc/cni", "/opt/cni", "/opt/containerd", "/usr/libexec/kubernetes"),
    *("/var/lib/cni", "/var/lib/containerd", "/var/lib/kubelet", "/var/lib/ryushift"),
    *("/var/log/containers", "/var/log/pods", "/run/containerd", "/run/hub"),
)


def survey(hub_name: str) -> set[str]:
    """Facts about the machine that are the same before and after a hub, each as a line."""
    sysctls = [*KUBELET_SYSCTLS, "kernel/hostname", "net/ipv4/ip_forward"]
    mounts = [line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()]
    own = [parent / hub_name for parent in cgroups.parents().values()]
    return {
        *(f"sysctl {name} = {Path('/proc/sys', name).read_text().strip()}" for name in sysctls),
        *(f"folder {folder}" for folder in FOLDERS if Path(folder).exists()),
        *(f"mount {point}" for point in mounts if point.startswith((*FOLDERS, "/proc", "/sys"))),
        *(f"cgroup {cgroup}" for cgroup in own if cgroup.exists()),
    }
