"""The machine changes under the agent: its name, its address, its mounts, and who else uses the runtime."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CRI_ENDPOINT, IDLE, NODE_IP, container, lines, pod, sh, shared, stays, until
from throwaway.machine import SCRATCH

ROOT = Path("/var/lib/kubelet")
SOCKET = CRI_ENDPOINT.removeprefix("unix://")


def keeper(name, medium=""):
    """Notes at each start how many starts its emptyDir has seen, and where that lies. `quit` ends the container."""
    script = "echo x >> /d/n; echo $(wc -l < /d/n) $(stat -fc %T /d) >> /shared/out; "
    script += "until rm /shared/quit; do sleep 0.2; done"
    app = container(script=script, mounts=[{"name": "d", "mountPath": "/d"}])
    return pod(name, app, volumes=[{"name": "d", "emptyDir": {"medium": medium}}])


def test_a_new_host_name_across_a_power_cut_reruns_nothing(fresh_node):
    node = fresh_node
    node.start_agent()
    node.put(pod("once", container(script="echo ran >> /shared/out"), restartPolicy="Never"))
    node.put(keeper("db"))
    node.await_phase("once", "Succeeded")
    node.await_ready("db")
    node.power_cut()
    sh("hostname other")
    node.start_agent()
    until("db runs again", lambda: len(lines("db")) == 2)
    node.await_phase("once", "Succeeded")
    assert lines("once") == ["ran"] and lines("db")[1].startswith("2 ")


def test_status_and_the_hosts_file_follow_a_new_lease(fresh_node):
    node = fresh_node
    node.start_agent()
    node.put(pod("host", hostNetwork=True))
    node.await_ready("host")
    before = node.running("host")
    sh(f"ip addr del {NODE_IP}/24 dev eth0 && ip addr add 10.77.0.2/24 dev eth0")
    until("the status follows", lambda: node.pod("host")["status"]["podIP"] == "10.77.0.2")
    Path("/etc/hosts").write_text(f"10.77.0.2 {node.name}\n")
    read_hosts = "exec host -- cat /etc/hosts".split()
    until("its hosts file follows", lambda: "10.77.0.2" in node.podloopctl(*read_hosts).stdout)
    assert node.pod("host")["status"]["hostIP"] == "10.77.0.2" and node.running("host") == before


@pytest.mark.parametrize("propagation, runtime_is_late", [("private", False), ("slave", True)])
def test_memory_volumes_work_from_a_mount_namespace_of_its_own(fresh_node, propagation, runtime_is_late):
    node = fresh_node
    wrapper = node.logs / "apart"
    wrapper.write_text(f'#!/bin/sh\nexec unshare --mount --propagation {propagation} {BUILD}/podloop "$@"\n')
    wrapper.chmod(0o755)
    if runtime_is_late:
        node.containerd.terminate()
        node.containerd.wait()
    node.put(keeper("ram", "Memory"))
    node.start_agent(program=wrapper)
    if runtime_is_late:
        node.start_containerd()
    until("it runs", lambda: lines("ram"))
    node.restart_agent()
    (shared("ram") / "quit").touch()
    until("it runs again", lambda: len(lines("ram")) == 2)
    assert lines("ram") == ["1 tmpfs", "2 tmpfs"]


def test_add_ons_find_their_folders_chains_and_a_shared_mount(fresh_node):
    node = fresh_node
    sh("mount --make-rprivate /")
    node.start_agent()
    mounts = [{"name": "plugins", "mountPath": "/plugins", "mountPropagation": "Bidirectional"}]
    script = "mkdir /plugins/m; mount -t tmpfs tmpfs /plugins/m; " + IDLE
    volumes = [{"name": "plugins", "hostPath": {"path": f"{ROOT}/plugins", "type": "Directory"}}]
    driver = container(script=script, mounts=mounts, securityContext={"privileged": True})
    node.put(pod("driver", driver, volumes=volumes))
    until("its mount reaches the machine", (ROOT / "plugins/m").is_mount)
    until("the chains are made", lambda: "DROP" in sh("iptables -S KUBE-FIREWALL"))
    assert sh("iptables -t mangle -S KUBE-IPTABLES-HINT") and Path("/var/log/containers").is_dir()

    before = sh(f"iptables -S; findmnt {ROOT}")
    node.restart_agent()
    stays("a restart adds nothing", lambda: sh(f"iptables -S; findmnt {ROOT}") == before, 2, 0.5)


def test_a_second_agent_is_refused_by_any_path_and_at_any_time(fresh_node):
    node = fresh_node
    node.start_agent()
    (SCRATCH / "none").mkdir()

    def second(socket):
        flags = f"""--config={SCRATCH}/config.json --root-dir=/var/lib/other --pod-manifest-path={SCRATCH}/none
            --read-only-port=0 --healthz-port=0 --debug-socket={SCRATCH}/other.sock
            --container-runtime-endpoint={socket}"""
        return subprocess.Popen([BUILD / "podloop", *flags.split()], stderr=subprocess.PIPE, text=True)

    def refusal(process):
        said = process.communicate(timeout=30)[1]
        assert process.returncode == 1
        return said

    os.link(SOCKET, "/run/alias.sock")
    assert "another podloop" in refusal(second("/run/alias.sock"))

    node.put(pod("mine"))
    node.await_ready("mine")
    before = node.running("mine")
    node.stop_agent()
    assert f"--root-dir {ROOT}" in refusal(second(SOCKET))

    # As after a reboot, only the runtime remembers, and it comes last.
    node.containerd.terminate()
    node.containerd.wait()
    Path(f"{SOCKET}.podloop-lock").unlink()
    early = second(SOCKET)
    until("it waits for the runtime", (SCRATCH / "other.sock").exists)
    node.start_containerd()
    assert f"--root-dir {ROOT}" in refusal(early)

    node.start_agent()
    node.await_ready("mine")
    assert node.running("mine") == before


def test_the_cgroup_driver_is_containerds_though_it_is_down_at_first(fresh_node):
    node = fresh_node
    node.containerd.terminate()
    node.containerd.wait()
    node.put(pod("web"))
    node.start_agent({"cgroupDriver": "systemd"})
    node.start_containerd()
    node.await_ready("web")
    assert "/kubepods/besteffort/" in Path(f"/proc/{node.pid('web')}/cgroup").read_text()
    checks = {check["name"]: check for check in json.loads(node.podloopctl("doctor", "-o", "json").stdout)["items"]}
    assert checks["cgroups"]["result"] == "ok"
