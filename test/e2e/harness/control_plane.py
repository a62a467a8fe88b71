"""A real etcd, API server, controller manager and scheduler on a node, set up by kubeadm's own phases.

PODLOOP_KUBERNETES names a folder whose bin/ holds Kubernetes 1.34; etcd comes from there or from PATH.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from throwaway.machine import SCRATCH
from throwaway.node import AGENT_CONFIG, BUILD, CRI_ENDPOINT
from throwaway.tools import sh, until

from .manifests import Json
from .node import Node, is_ready

PROGRAMS = Path(os.environ.get("PODLOOP_KUBERNETES", "/nonexistent")).resolve() / "bin"
CONF = "/etc/kubernetes"
PKI = f"{CONF}/pki"

JOINED_CONFIG: Json = {
    "address": "0.0.0.0",
    "authentication": {
        "anonymous": {"enabled": False},
        "webhook": {"enabled": True},
        "x509": {"clientCAFile": f"{PKI}/ca.crt"},
    },
    "authorization": {"mode": "Webhook"},
    "clusterDNS": ["10.96.0.10"],
    "clusterDomain": "cluster.local",
}

_ETCD_URL = "http://127.0.0.1:2379"
_JOIN_TOKEN = "e2etst.0123456789abcdef"
_API_SERVER_FLAGS = f"""
    --etcd-servers={_ETCD_URL} --service-cluster-ip-range=10.96.0.0/12 --allow-privileged
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --enable-bootstrap-token-auth
    --client-ca-file={PKI}/ca.crt --tls-cert-file={PKI}/apiserver.crt --tls-private-key-file={PKI}/apiserver.key
    --kubelet-client-certificate={PKI}/apiserver-kubelet-client.crt --kubelet-preferred-address-types=InternalIP
    --kubelet-client-key={PKI}/apiserver-kubelet-client.key --service-account-issuer=https://kubernetes.default.svc
    --service-account-key-file={PKI}/sa.pub --service-account-signing-key-file={PKI}/sa.key
""".split()
_CONTROLLER_FLAGS = f"""
    --kubeconfig={CONF}/super-admin.conf --leader-elect=false --secure-port=0 --controllers=*,bootstrapsigner
    --service-account-private-key-file={PKI}/sa.key --root-ca-file={PKI}/ca.crt --node-monitor-period=2s
    --cluster-signing-cert-file={PKI}/ca.crt --cluster-signing-key-file={PKI}/ca.key
""".split()


def _etcd() -> str | None:
    return shutil.which("etcd", path=f"{PROGRAMS}:{os.environ['PATH']}")


def why_no_kubernetes() -> str:
    """Why a control plane cannot run here; empty if it can."""
    if not (PROGRAMS / "kube-apiserver").exists():
        return "PODLOOP_KUBERNETES does not name a folder with Kubernetes in bin/"
    return "" if _etcd() else "etcd is not installed"


class ControlPlane:
    """Its programs end with `node`. `monitor_grace` is how long a node may be silent before it counts as lost.

    Without `controllers` there is only the API server, which is up sooner: the test binds its pods and makes their
    accounts.
    """

    def __init__(
        self, node: Node, monitor_grace: str = "50s", api_flags: Sequence[str] = (), controllers: bool = True
    ) -> None:
        self.node = node
        self.command = f"{PROGRAMS}/kubectl --kubeconfig={CONF}/super-admin.conf --cache-dir={SCRATCH}/kubectl"
        node.enter()
        self.kubeadm_init("certs all")
        self.kubeadm_init("kubeconfig all")
        urls = [f"--listen-client-urls={_ETCD_URL}", f"--advertise-client-urls={_ETCD_URL}"]
        node.spawn("etcd", [str(_etcd()), f"--data-dir={SCRATCH}/etcd", *urls])
        flags = [f"--advertise-address={node.ip}", *_API_SERVER_FLAGS, *api_flags]
        node.spawn("apiserver", [PROGRAMS / "kube-apiserver", *flags])
        until("the API server is ready", lambda: self.kubectl("get --raw /readyz"), 180, 1)
        if not controllers:
            return
        grace = f"--node-monitor-grace-period={monitor_grace}"
        node.spawn("controller-manager", [PROGRAMS / "kube-controller-manager", *_CONTROLLER_FLAGS, grace])
        scheduler = [f"--kubeconfig={CONF}/scheduler.conf", "--leader-elect=false", "--secure-port=0"]
        node.spawn("scheduler", [PROGRAMS / "kube-scheduler", *scheduler])
        self.kubectl("create clusterrolebinding api-to-node --clusterrole=system:kubelet-api-admin"
                     " --user=kube-apiserver-kubelet-client")
        self.kubeadm_init("bootstrap-token")
        until("the controllers run", lambda: self.get("configmap/kube-root-ca.crt serviceaccount/default"), 120, 1)

    def kubeadm_init(self, phase: str, kubelet_config: Json | None = None) -> None:
        version = "kubeadm.k8s.io/v1beta4"
        init = {
            "localAPIEndpoint": {"advertiseAddress": self.node.ip},
            "nodeRegistration": {"criSocket": CRI_ENDPOINT},
            "bootstrapTokens": [{"token": _JOIN_TOKEN}],
        }
        documents = [
            {"apiVersion": version, "kind": "InitConfiguration"} | init,
            {"apiVersion": version, "kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.0"},
            AGENT_CONFIG | JOINED_CONFIG | (kubelet_config or {}),
        ]
        with self.node.visited():
            (SCRATCH / "kubeadm.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
            sh(f"{PROGRAMS}/kubeadm init phase {phase} --config={SCRATCH}/kubeadm.yaml")

    def start_agent(
        self, config: Json | None = None, program: Path = BUILD / "podloop", flags: Sequence[str] = ()
    ) -> None:
        """Makes the control plane's own machine a node, and waits until it is Ready."""
        flags = [f"--kubeconfig={CONF}/kubelet.conf", f"--node-ip={self.node.ip}", *flags]
        with self.node.visited():
            self.node.start_agent(JOINED_CONFIG | (config or {}), flags, program)
        self.await_ready(f"node {self.node.name}")

    def join(self, worker: Node, config: Json | None = None, flags: Sequence[str] = ()) -> None:
        """Wires `worker` to this machine, and runs `kubeadm join` on it with podloop as the kubelet."""
        self.kubeadm_init("upload-config all", config)
        with self.node.visited():
            sh(f"ip link add {worker.name} type veth peer name uplink netns {worker.network_namespace}")
            sh(f"ip link set {worker.name} up && ip route add {worker.ip} dev {worker.name} src {self.node.ip}")
        with worker.visited():
            sh(f"ip link set uplink up && ip route add {self.node.ip} dev uplink src {worker.ip}")
            # kubeadm starts its kubelet through systemctl. There is no systemd here, so that is done below.
            stand_ins = SCRATCH / "bin"
            sh(f"mkdir {stand_ins} && cd {stand_ins} && ln -s /bin/true systemctl && ln -s {BUILD}/podloop kubelet")
            options = f"""--token={_JOIN_TOKEN} --discovery-token-unsafe-skip-ca-verification
                --cri-socket={CRI_ENDPOINT} --ignore-preflight-errors=all""".split()
            command = [str(PROGRAMS / "kubeadm"), "join", f"{self.node.ip}:6443", *options]
            kubeadm = worker.spawn("kubeadm", command, {"PATH": f"{stand_ins}:{os.environ['PATH']}"})
            until("kubeadm starts the kubelet", lambda: "Starting the kubelet" in worker.log("kubeadm"))
            written = Path("/var/lib/kubelet/kubeadm-flags.env").read_text().split('"')[1].split()
            files = [f"--bootstrap-kubeconfig={CONF}/bootstrap-kubelet.conf", f"--kubeconfig={CONF}/kubelet.conf"]
            worker.start_agent(flags=["--config=/var/lib/kubelet/config.yaml", *files, *written, *flags])
            assert kubeadm.wait(120) == 0, worker.log("kubeadm")
        self.await_ready(f"node {worker.name}")

    def set_link(self, worker: Node, up: bool) -> None:
        """A link that is down drops packets in silence, as a lost uplink does."""
        with self.node.visited():
            for rule in (f"INPUT -i {worker.name}", f"OUTPUT -o {worker.name}"):
                sh(f"iptables {'-D' if up else '-I'} {rule} -j DROP")

    def kubectl(self, words: str, stdin: str = "", timeout: float = 120) -> str:
        with self.node.visited():
            command = f"exec {self.command} {words}"
            done = subprocess.run(command, shell=True, input=stdin, capture_output=True, text=True, timeout=timeout)
        if done.returncode:
            raise RuntimeError(f"kubectl {words}: {done.stderr.strip()}")
        return done.stdout

    def apply(self, *resources: Json) -> None:
        bundle = {"apiVersion": "v1", "kind": "List", "items": resources}
        self.kubectl("apply --validate=false -f -", json.dumps(bundle))

    def get(self, words: str) -> Json:
        found: Json = json.loads(self.kubectl(f"get {words} -o json"))
        return found

    def await_ready(self, words: str, timeout: float = 90) -> Json:
        return until(f"{words} is Ready", lambda: seen if is_ready(seen := self.get(words)) else None, timeout, 0.5)
