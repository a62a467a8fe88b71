"""A lone machine whose disk a pod fills, with containerd on the same disk."""

import shutil
from pathlib import Path

import pytest
from harness import IDLE, container, lines, pod, sh, until

SCRATCH = {"mounts": [{"name": "v", "mountPath": "/v"}]}
VOLUME = [{"name": "v", "emptyDir": {}}]


@pytest.fixture
def small_node(fresh_node):
    fresh_node.containerd.terminate()
    fresh_node.containerd.wait()
    sh("mount -t tmpfs -o size=96m tmpfs /var/lib")
    fresh_node.start_containerd()
    fresh_node.load_images()
    return fresh_node


def free_bytes():
    return shutil.disk_usage("/var/lib").free


@pytest.mark.parametrize("fill", ["cat /dev/zero > /v/f", "exec 3> /v/f; rm /v/f; cat /dev/zero >&3"])
def test_the_pod_that_fills_the_disk_is_evicted_and_returns(small_node, fill):
    node = small_node
    back_off = {"maxContainerRestartPeriod": "5s"}
    node.start_agent({"evictionHard": {"nodefs.available": "10%"}, "crashLoopBackOff": back_off})
    node.put(pod("bystander", container(script="head -c 8m /dev/zero > /v/f; " + IDLE, **SCRATCH), volumes=VOLUME))
    node.await_ready("bystander")
    before = node.running("bystander")
    script = f"ls /v | wc -l >> /shared/out; mkdir /shared/once && {{ touch /v/mark; {fill}; }}; {IDLE}"
    node.put(pod("hog", container(script=script, **SCRATCH), volumes=VOLUME))
    until("it has run again", lambda: len(lines("hog")) == 2, 120)
    assert lines("hog") == ["0", "0"]
    node.await_ready("hog")
    assert "low on resource: ephemeral-storage" in node.podloopctl("why", "hog").stdout
    assert free_bytes() > 40e6
    assert node.running("bystander") == before


def test_the_pod_that_fills_the_disk_through_a_host_path_is_stopped_and_its_files_are_kept(fresh_node, tmp_path):
    node = fresh_node
    node.containerd.terminate()
    node.containerd.wait()
    # What a process writes to a tmpfs is not counted as going to a disk.
    disk = tmp_path / "disk"
    sh(f"truncate -s 128m {disk} && mkfs.ext4 -q -m 0 {disk} && mount -o loop {disk} /var/lib")
    node.start_containerd()
    node.load_images()
    node.start_agent({"evictionHard": {"nodefs.available": "30%"}})
    data = [{"name": "v", "hostPath": {"path": "/var/lib/data", "type": "DirectoryOrCreate"}}]
    node.put(pod("bystander", container(**SCRATCH), volumes=data))
    node.await_ready("bystander")
    before = node.running("bystander")
    # Only growth counts against a host path, so it must come after the agent's first look at the disk.
    script = "echo >> /shared/out; mkdir /shared/once && sleep 4 && head -c 80m /dev/zero > /v/f; " + IDLE
    node.put(pod("hog", container(script=script, **SCRATCH), volumes=data))
    until("it is blamed", lambda: "to its host paths" in node.podloopctl("why", "hog").stdout, 120)
    assert node.podloopctl("restart", "hog").returncode == 0
    until("it has been cleared out and runs again", lambda: len(lines("hog")) == 2)
    # It may be stopped before its last byte, but not before it has written enough to meet the threshold.
    assert Path("/var/lib/data/f").stat().st_size > 64 << 20
    assert node.running("bystander") == before


def test_removing_a_pod_frees_the_disk_that_its_writable_layer_has_filled(small_node):
    node = small_node
    node.start_agent({"evictionHard": {"memory.available": "1Mi"}})
    node.put(pod("hog", container(script="sleep 1; cat /dev/zero > /f; " + IDLE)))
    until("the disk is full", lambda: free_bytes() == 0)
    node.remove("hog")
    until("the disk has room", lambda: free_bytes() > 40e6, 120)


def test_a_record_is_stored_on_a_full_disk(small_node):
    node = small_node
    node.start_agent({"evictionHard": {"memory.available": "1Mi"}})
    node.put(pod("web"))
    node.await_ready("web")
    until("there is a reserve", Path("/var/lib/kubelet/podloop/reserve/63").exists)
    sh("cat /dev/zero > /var/lib/rest; true")
    assert node.podloopctl("restart", "web").returncode == 0
    (record,) = Path("/var/lib/kubelet/podloop/pods").glob("*.ckpt")
    assert '"life":1' in record.read_text()
