"""A real Kubernetes control plane in the hub."""

import json
import subprocess
import tempfile
from base64 import b64encode
from contextlib import ExitStack
from pathlib import Path

import urllib3

from ryu_apps.loopback import reserve_port
from tests.kubernetes.rig import hub
from tests.kubernetes.rig.authority import Authority
from tests.support.waiting import eventually

POD_CIDR = "10.128.0.0/14"
SERVICE_CIDR = "172.30.0.0/16"
API_SERVICE = "172.30.0.1"


class ControlPlane:
    """etcd and an API server. `workloads` adds the controller manager and the scheduler.

    Without those, pods need no service account, and a deleted namespace stays Terminating.
    `flags` are further options for the API server.
    """

    def __init__(self, *flags: str, workloads: bool = False):
        hub.require_inside()
        self.flags, self.workloads = flags, workloads
        self._held = ExitStack()
        self._processes: dict[str, subprocess.Popen] = {}
        self.folder = Path(self._held.enter_context(tempfile.TemporaryDirectory(prefix="plane-")))
        self.port = reserve_port(self._held)
        self.url = f"https://{hub.ADDRESS}:{self.port}"
        self._etcd = f"http://127.0.0.1:{reserve_port(self._held)}"
        self.authority = Authority(self.folder)
        names = f"IP:{hub.ADDRESS}", f"IP:{API_SERVICE}", "DNS:kubernetes.default.svc"
        self._serving = self.authority.issue("apiserver", "/CN=kube-apiserver", *names)
        self._tokens = self.authority.issue("tokens", "/CN=tokens")
        self.kubeconfig = self.kubeconfig_of_user("admin", "system:masters")
        self._admin = self.folder / "admin.crt", self.folder / "admin.key"
        self._http = urllib3.PoolManager(
            ca_certs=str(self.authority.certificate),
            cert_file=str(self._admin[0]),
            key_file=str(self._admin[1]),
            maxsize=8,
            retries=False,
            timeout=60,
        )

    def __enter__(self):
        with self._held:
            self._start_etcd()
            self.start()
            eventually(lambda: self._answers("/api/v1/namespaces/default/services/kubernetes"), 60)
            if self.workloads:
                self._start_workload_controllers()
            self._held = self._held.pop_all()
        return self

    def __exit__(self, *_):
        self._held.close()

    def start(self) -> None:
        """Start the API server, and wait until it is ready. It keeps its address and its data."""
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            f"--bind-address={hub.ADDRESS}",
            f"--advertise-address={hub.ADDRESS}",
            f"--secure-port={self.port}",
            f"--service-cluster-ip-range={SERVICE_CIDR}",
            f"--tls-cert-file={self._serving[0]}",
            f"--tls-private-key-file={self._serving[1]}",
            f"--client-ca-file={self.authority.certificate}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._tokens[0]}",
            f"--service-account-signing-key-file={self._tokens[1]}",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            *([] if self.workloads else ["--disable-admission-plugins=ServiceAccount"]),
            "--allow-privileged",
            f"--kubelet-client-certificate={self._admin[0]}",
            f"--kubelet-client-key={self._admin[1]}",
            "--kubelet-preferred-address-types=InternalIP",
            *self.flags,
        )
        eventually(lambda: self._answers("/readyz"), 120)

    def kill(self) -> None:
        """End the API server without warning."""
        _kill(self._processes.pop("kube-apiserver"))
        self._http.clear()

    def kubectl(self, *arguments, input: str | None = None, check: bool = True) -> str:
        """What `kubectl` prints, run as the cluster's administrator."""
        command = ["kubectl", "--kubeconfig", self.kubeconfig, *map(str, arguments)]
        done = subprocess.run(command, input=input or "", capture_output=True, text=True)
        assert not (check and done.returncode), f"kubectl {arguments}: {done.stderr}{done.stdout}"
        return done.stdout

    def apply(self, *manifests: str | dict) -> None:
        """`kubectl apply` YAML texts or objects."""
        texts = [each if isinstance(each, str) else json.dumps(each) for each in manifests]
        self.kubectl("apply", "-f", "-", input="".join(f"---\n{text}\n" for text in texts))

    def get(self, *arguments) -> dict:
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def request(self, method: str, path: str, body: dict | None = None) -> dict:
        """Call the API directly, which is far quicker than `kubectl`. PATCH is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body)
        reply = self._http.request(method, self.url + path, data, headers={"Content-Type": kind})
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.data.decode()}"
        return reply.json()

    def kubeconfig_of_user(self, name: str, *groups: str) -> Path:
        subject = "".join(f"/O={group}" for group in groups) + f"/CN={name}"
        certificate, key = map(_encoded, self.authority.issue(name, subject))
        user = {"client-certificate-data": certificate, "client-key-data": key}
        return self.write_kubeconfig(name, user)

    def kubeconfig_of_service_account(self, namespace: str, name: str) -> Path:
        return self.write_kubeconfig(f"{namespace}.{name}", {"token": self.token(namespace, name)})

    def token(self, namespace: str, service_account: str) -> str:
        return self.kubectl("create", "token", "-n", namespace, service_account).strip()

    def write_kubeconfig(self, name: str, user: dict) -> Path:
        """A kubeconfig file whose one context, `test`, has these credentials."""
        authority = _encoded(self.authority.certificate)
        cluster = {"server": self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def log(self, program: str) -> str:
        return (self.folder / f"{program}.log").read_text(errors="replace")

    def _start_etcd(self) -> None:
        self._spawn(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{reserve_port(self._held)}",
            "--heartbeat-interval=10",  # a lone member waits out one election too
            "--election-timeout=100",
        )

    def _start_workload_controllers(self) -> None:
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        common += ["--kube-api-qps=500", "--kube-api-burst=500"]
        self._spawn("kube-scheduler", *common)
        self._spawn(
            "kube-controller-manager",
            *common,
            f"--root-ca-file={self.authority.certificate}",
            f"--service-account-private-key-file={self._tokens[1]}",
            f"--flex-volume-plugin-dir={self.folder}/volume-plugins",
            "--allocate-node-cidrs",
            f"--cluster-cidr={POD_CIDR}",
            "--node-cidr-mask-size=23",
        )
        eventually(lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"), 120)

    def _spawn(self, program: str, *arguments: str) -> None:
        with (self.folder / f"{program}.log").open("a") as log:
            process = subprocess.Popen(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes[program] = process
        self._held.callback(_kill, process)

    def _answers(self, path: str) -> bool:
        for program, process in self._processes.items():
            assert process.poll() is None, f"{program} has ended:\n{self.log(program)[-3000:]}"
        try:
            return self._http.request("GET", self.url + path).status == 200
        except urllib3.exceptions.HTTPError:
            return False


def _encoded(path: Path) -> str:
    return b64encode(path.read_bytes()).decode()


def _kill(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()
