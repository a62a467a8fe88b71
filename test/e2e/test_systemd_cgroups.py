"""The systemd cgroup driver, under a real systemd that runs containerd and the agent and nothing else."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, container, pod, sh, until
from throwaway.machine import SCRATCH
from throwaway.node import AGENT_CONFIG

SYSTEMD = "/lib/systemd/systemd"
RUNC_USES_SYSTEMD = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = { SystemdCgroup = true }
"""


@pytest.mark.skipif(not shutil.which(SYSTEMD) and os.environ.get("CI") != "true", reason="systemd is not installed")
def test_pods_live_in_slices(make_node):
    node = make_node(containerd_extra=RUNC_USES_SYSTEMD)
    node.containerd.terminate()
    node.containerd.wait()
    (SCRATCH / "config.json").write_text(json.dumps(AGENT_CONFIG | {"cgroupDriver": "systemd"}))
    units = SCRATCH / "units"
    units.mkdir()
    for name, command in (("containerd", f"{shutil.which('containerd')} --config {SCRATCH}/containerd.toml"),
                          ("agent", f"{BUILD}/podloop --config {SCRATCH}/config.json")):
        (units / f"{name}.service").write_text(
            f"[Unit]\nDefaultDependencies=no\n[Service]\nExecStart={command}\nKillMode=process\nDelegate=yes\n"
            f"StandardOutput=append:{node.logs}/{name}.log\n")
    (units / "node.target").write_text("[Unit]\nDefaultDependencies=no\nWants=containerd.service agent.service\n")
    command = f"unshare --pid --fork --kill-child --mount-proc --cgroup {SYSTEMD} --system --unit=node.target"
    boot = node.spawn("systemd", command.split(), {"container": "e2e", "SYSTEMD_UNIT_PATH": str(units)})
    init = until("systemd starts", Path(f"/proc/{boot.pid}/task/{boot.pid}/children").read_text).strip()

    def systemctl(words):
        return sh(f"nsenter -t {init} -m -p systemctl {words}").split()

    node.put(pod("sliced", container(resources={"limits": {"cpu": "255m", "memory": "32Mi"}, "requests": {"cpu": 0}})))
    uid = node.await_ready("sliced")["metadata"]["uid"]
    unit = f"kubepods-burstable-pod{uid}.slice"
    scope = f"cri-containerd-{node.container_id('sliced')}.scope"
    assert systemctl(f"show --value -p ControlGroup {scope}") == [
        f"/kubepods.slice/kubepods-burstable.slice/{unit}/{scope}"]
    limits = systemctl(f"show --value -p CPUQuotaPerSecUSec,MemoryLimit,MemoryMax {unit}")
    assert {"260ms", str(32 << 20)} <= set(limits)
    assert systemctl(f"show --value -p IOAccounting {unit}") == ["yes"]

    before = node.running("sliced")
    systemctl("restart agent.service")
    node.put(pod("second"))
    node.await_ready("second")
    node.await_ready("sliced")
    assert node.running("sliced") == before
    node.remove("sliced")
    until("the slice is gone", lambda: not sh(f"find /sys/fs/cgroup -ignore_readdir_race -name '*{uid}*'"))
    until("systemd has stopped it", lambda: unit not in systemctl("list-units --type=slice --state=active"))
    assert "systemd:" not in node.log()
