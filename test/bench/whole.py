"""What a whole node costs: all that manages its pods, under each agent on each containerd, and under podman.

The pods' own processes are left out. That includes their pause processes, which are the same program in every setup.
"""

import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Json, Machine, Node, container, images, pod, sh, until
from harness.kubelet import CONFINED_CONFIG, cover_kernel_settings
from load import ProbeTarget, await_all_ready, fresh_node, probed_pods, require, require_rate
from meters import cpu_seconds, managers_total, pss_mib
from throwaway.images import archive
from throwaway.machine import SCRATCH
from workloads import SETTLE_SECONDS, Figure, Size

BASELINE, CONTENDER = "kubelet on stock containerd", "podloop on lean containerd"
GROUP_SIZE = 24  # As podloop's groups.

# There is no systemd on the node. Podman's own limits would take CAP_SYS_RESOURCE, which root often lacks in CI.
PODMAN_CONFIG = f"""
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
infra_image = "{images.PAUSE}"
[network]
network_backend = "netavark"
"""
PODMAN_STORAGE = """
[storage]
driver = "overlay"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
"""


def at_rest(size: Size, start_seconds: float) -> list[Figure]:
    cpu_before = managers_total(cpu_seconds)
    time.sleep(size.window)
    cpu = (managers_total(cpu_seconds) - cpu_before) * 1000 / size.window
    title = f"Whole node, {size.pods} pods"
    return [
        Figure(f"{title}: memory", "MiB", managers_total(pss_mib), 0.3),
        Figure(f"{title}: CPU at rest", "ms/s", cpu, 1 / 12),
        Figure(f"{title}: time to start", "s", start_seconds, 0.6),
    ]


def put_in_groups(node: Node, manifests: list[Json]) -> None:
    """Does for the kubelet what podloop does by itself. A group's first pod goes ahead, to start the shim alone."""
    for index, manifest in enumerate(manifests):
        manifest["metadata"]["annotations"] = {"io.containerd.runc.v2.group": f"group{index // GROUP_SIZE}"}
    founders = manifests[::GROUP_SIZE]
    for manifest in founders:
        node.put(manifest)
    until("each group has a sandbox and a container", lambda: len(node.tasks()) == 2 * len(founders), step=0.1)
    for manifest in manifests:
        if manifest not in founders:
            node.put(manifest)


def is_shim(pid: int) -> bool:
    return Path(f"/proc/{pid}/comm").read_text().startswith("containerd-shim")


def on_containerd(program: Path, size: Size, lean: bool = False, annotate: bool = False) -> list[Figure]:
    with fresh_node(lean) as node:
        cover_kernel_settings()
        node.start_agent(CONFINED_CONFIG, program=program)
        target = ProbeTarget()
        manifests = probed_pods(size.pods, target.probe(periodSeconds=10, timeoutSeconds=10))
        time.sleep(SETTLE_SECONDS)

        began = time.monotonic()
        if annotate:
            put_in_groups(node, manifests)
        else:
            for manifest in manifests:
                node.put(manifest)
        await_all_ready(node, size.pods, step=0.5)
        start_seconds = time.monotonic() - began

        time.sleep(SETTLE_SECONDS)
        answered_before = target.answered
        figures = at_rest(size, start_seconds)
        require_rate(target.answered - answered_before, size.window, size.pods / 5)
        require(not lean or size.pods == 1 or managers_total(is_shim) < size.pods, "the pods share no shims")
        return figures


def set_up_podman() -> None:
    """The machine's /etc, /run and /var/lib are its own already. Podman keeps its locks in /dev/shm."""
    sh("mount -t tmpfs tmpfs /dev/shm && rm -rf /etc/containers/containers.conf.d")
    Path("/etc/containers/containers.conf").write_text(PODMAN_CONFIG)
    Path("/etc/containers/storage.conf").write_text(PODMAN_STORAGE)
    for name, command in ((images.PAUSE, ["sleep", "inf"]), (images.BUSYBOX, ["sh"])):
        subprocess.run(["podman", "load", "--quiet"], input=archive([name], command), stdout=subprocess.DEVNULL,
                       check=True)


def on_podman(size: Size) -> list[Figure]:
    """The same pods without probes, from one file. Podman starts them one after the other."""
    with contextlib.closing(Machine()):
        set_up_podman()
        app = container(command=["sleep", "inf"], imagePullPolicy="Never")
        file = SCRATCH / "pods.yaml"
        file.write_text("\n---\n".join(json.dumps(pod(f"steady{index}", app)) for index in range(size.pods)))

        began = time.monotonic()
        sh(f"podman kube play {file}", timeout=900)
        start_seconds = time.monotonic() - began

        time.sleep(SETTLE_SECONDS)
        figures = at_rest(size, start_seconds)
        running = len(sh("podman ps --quiet").split())
        require(running == 2 * size.pods, f"podman runs {running} containers, where {2 * size.pods} are due")
        return figures


def whole(kubelet: Path, agent: Path, size: Size) -> Iterator[tuple[str, list[Figure]]]:
    """A full node with containerd and shims, stock and lean, and under podman. The targets are for lean podloop."""
    yield BASELINE, on_containerd(kubelet, size)
    yield "kubelet on lean containerd", on_containerd(kubelet, size, lean=True, annotate=True)
    yield "podloop on stock containerd", on_containerd(agent, size)
    yield CONTENDER, on_containerd(agent, size, lean=True)
    yield "podman without probes", on_podman(size)
