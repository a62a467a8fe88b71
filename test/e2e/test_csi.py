"""CSI volumes in a real cluster, with the strict fake as their driver."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import BUILD, container, lines, pod, report, sh, stays, until
from harness.control_plane import PROGRAMS, ControlPlane, why_no_kubernetes
from harness.kubelet import CONFINED_CONFIG, cover_kernel_settings

ROOT = Path("/var/lib/kubelet")
DISKS = Path("/var/lib/disks")


def resource(kind, name, version="v1", **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def bound_claim(name, mode):
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "volumeMode": mode}
    size = {"storage": "8Mi"}
    source = {"driver": "disk.test", "volumeHandle": name}
    return (
        resource("PersistentVolume", f"pv-{name}", capacity=size, csi=source, **common),
        resource("PersistentVolumeClaim", name, volumeName=f"pv-{name}", resources={"requests": size}, **common),
    )


@pytest.fixture
def cluster(fresh_node):
    if reason := why_no_kubernetes():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    cover_kernel_settings()
    plane = ControlPlane(fresh_node)
    (DISKS / "files").mkdir(parents=True)
    device = sh(f"truncate -s 8M {DISKS}/image && losetup --find --show {DISKS}/image").strip()
    (DISKS / "raw").symlink_to(device)
    driver = resource("CSIDriver", "disk.test", "storage.k8s.io/v1", attachRequired=False)
    plane.apply(driver, *bound_claim("files", "Filesystem"), *bound_claim("raw", "Block"))
    yield plane
    # Loop devices outlive the node.
    sh(f"losetup --detach {' '.join(holders())} {device}")


def holders():
    return sh(f"losetup --noheadings --output NAME --associated {(DISKS / 'raw').resolve()}").split()


def run_store(cluster):
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("files", "raw")]
    app = container(
        script=report("echo precious > /data/file", "blockdev --getsize64 /dev/disk"),
        mounts=[{"name": "files", "mountPath": "/data", "subPath": "deep"}],
        volumeDevices=[{"name": "raw", "devicePath": "/dev/disk"}],
    )
    cluster.node.spawn("driver", [BUILD / "podloop-fakecsi", ROOT, DISKS])
    cluster.apply(pod("store", app, volumes=volumes))
    assert until("it reports", lambda: lines("store"), 90) == [str(8 << 20)]
    assert len(holders()) == 1


def check_released(cluster):
    def calls(volume):
        return [line.split()[0] for line in cluster.node.log("driver").splitlines() if line.endswith(volume)]

    until("both are unstaged", lambda: calls("files")[-2:] == calls("raw")[-2:] == ["Unpublish", "Unstage"], 90)
    until("their records go", lambda: not list(ROOT.rglob("vol_data.json")))
    assert all(len(line.split()) == 2 for line in cluster.node.log("driver").splitlines())
    assert (DISKS / "files/deep/file").read_text() == "precious\n"
    assert holders() == []
    assert "~csi" not in Path("/proc/self/mountinfo").read_text()


@pytest.mark.parametrize("first", ["podloop", "kubelet"])
def test_either_agent_cleans_up_after_the_other(cluster, first):
    programs = [BUILD / "podloop", PROGRAMS / "kubelet"][:: 1 if first == "podloop" else -1]
    cluster.start_agent(CONFINED_CONFIG, programs[0])
    run_store(cluster)
    if first == "podloop":
        summary = json.loads(cluster.kubectl("get --raw /api/v1/nodes/node/proxy/stats/summary"))
        volumes = summary["pods"][0]["volume"]
        used = {volume["pvcRef"]["name"]: volume["usedBytes"] for volume in volumes if "pvcRef" in volume}
        assert used == {"files": 300, "raw": 300}
    cluster.node.stop_agent(signal.SIGKILL)
    cluster.start_agent(CONFINED_CONFIG, programs[1])
    until("it is published again", lambda: cluster.node.log("driver").count("Publish files") > 1, 90)
    stays("nothing is undone under the pod", lambda: "Un" not in cluster.node.log("driver"), 2)
    cluster.kubectl("delete pod store --timeout=90s")
    check_released(cluster)
