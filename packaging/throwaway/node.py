"""A throw-away machine with containerd, a pod network and an agent's configuration."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import images
from .machine import NODE_IP, NODE_NAME, SCRATCH, Machine
from .tools import sh, until

Json = dict[str, Any]
Process = subprocess.Popen[bytes]

BUILD = Path(os.environ.get("PODLOOP_BUILD", Path(__file__).parents[2] / "build")).resolve()
LEAN = Path(__file__).parents[1] / "lean/podloop-lean"
MANIFESTS = Path("/etc/kubernetes/manifests")
CRI_ENDPOINT = "unix:///run/containerd/containerd.sock"

# Without restrict_oom_score_adj no sandbox starts where root lacks CAP_SYS_RESOURCE, as it does in many CI runners.
CONTAINERD_CONFIG = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{images.PAUSE}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "/etc/cni/net.d"
"""

# The disk is shared with other work, and the images cannot be pulled again.
AGENT_CONFIG: Json = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "staticPodPath": str(MANIFESTS),
    "containerRuntimeEndpoint": CRI_ENDPOINT,
    "cgroupDriver": "cgroupfs",
    "address": "127.0.0.1",
    "readOnlyPort": 10255,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "maxPods": 250,
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "100Mi", "nodefs.available": "50Mi"},
}


def _cni_config(subnets: Sequence[str]) -> Json:
    ipam = {
        "type": "host-local",
        "ranges": [[{"subnet": subnet}] for subnet in subnets],
        "routes": [{"dst": "::/0" if ":" in subnet else "0.0.0.0/0"} for subnet in subnets],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": ipam}
    portmap = {"type": "portmap", "capabilities": {"portMappings": True}}
    return {"cniVersion": "1.0.0", "name": "throwaway", "plugins": [bridge, portmap]}


class ContainerdNode(Machine):
    """It starts no agent. `logs` must lie outside /run and /var."""

    def __init__(
        self,
        logs: Path,
        name: str = NODE_NAME,
        ip: str = NODE_IP,
        pod_subnets: Sequence[str] = ("10.88.0.0/16",),
        containerd_extra: str = "",
        lean: bool = False,
    ) -> None:
        super().__init__(name, ip)
        self.logs = logs
        self.lean = lean  # Read at each start of containerd.
        self._children: list[Process] = []
        try:
            MANIFESTS.mkdir(parents=True)
            Path("/etc/cni/net.d").mkdir(parents=True)
            Path("/etc/cni/net.d/10-throwaway.conflist").write_text(json.dumps(_cni_config(pod_subnets)))
            (SCRATCH / "containerd.toml").write_text(CONTAINERD_CONFIG + containerd_extra)
            self.start_containerd()
            self.load_images()
        except BaseException:
            self.close()
            raise

    def load_images(self) -> None:
        images.load([images.PAUSE], ["sleep", "inf"])

    def close(self) -> None:
        for child in self._children:
            child.kill()
            child.wait()
        super().close()

    def spawn(self, name: str, argv: Sequence[str | Path], env: dict[str, str] | None = None) -> Process:
        """Starts a program that ends with the node. Its output goes to log(name)."""
        env = os.environ | (env or {})
        with open(self.logs / f"{name}.log", "ab") as log:
            child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
        self._children.append(child)
        return child

    def log(self, name: str = "agent") -> str:
        return (self.logs / f"{name}.log").read_text(errors="replace")

    def start_containerd(self) -> None:
        wrapper = [str(LEAN), "exec"] if self.lean else []
        self.containerd = self.spawn("containerd", [*wrapper, "containerd", "--config", SCRATCH / "containerd.toml"])
        until("containerd listens", Path(CRI_ENDPOINT.removeprefix("unix://")).exists)
        until("containerd answers", lambda: sh("ctr --connect-timeout 300ms version"))
