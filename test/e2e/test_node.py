"""The node's own duties: the command line, start-up, admission, storage limits and statistics."""

import json
import os
import socket
import subprocess

import pytest
from harness import BUILD, IDLE, NODE_IP, condition, container, get, pod, sh, stays, until
from harness.control_plane import ControlPlane, why_no_kubernetes


def run(program, *words):
    return subprocess.run([program, *words], capture_output=True, text=True, timeout=60)


def test_called_as_kubelet_the_version_is_what_kubeadm_parses(tmp_path):
    (tmp_path / "kubelet").symlink_to(BUILD / "podloop")
    name, version = run(tmp_path / "kubelet", "--version").stdout.split()
    assert name == "Kubernetes" and version.startswith("v1.34.")
    assert run(BUILD / "podloop", "--version").stdout.startswith("podloop ")
    assert "--pod-manifest-path" in run(BUILD / "podloop", "--help").stdout


def test_another_kubernetes_release_can_be_reported(monkeypatch):
    monkeypatch.setenv("PODLOOP_KUBERNETES_RELEASE", "1.37")
    assert "(Kubernetes v1.37.0+podloop." in run(BUILD / "podloop", "--version").stdout
    monkeypatch.setenv("PODLOOP_KUBERNETES_RELEASE", "1.38")
    done = run(BUILD / "podloop", "--version")
    assert done.returncode == 1 and 'PODLOOP_KUBERNETES_RELEASE is "1.38"; it must be' in done.stderr


def test_events_have_the_words_of_the_reported_release(fresh_node):
    fresh_node.start_agent(env={"PODLOOP_KUBERNETES_RELEASE": "1.35"})
    fresh_node.put(pod("web"))
    until("the start is recorded", lambda: "container app: Started: Container started" in fresh_node.log())
    assert 'major="1",minor="35"' in get("http://127.0.0.1:10255/metrics")


def test_a_wrong_value_stops_start_up_and_one_warning_names_the_rest(tmp_path):
    config = tmp_path / "config.yaml"
    head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    config.write_text(head + "hairpinMode: none\nmaxPods: many\nkubeletCgroups: /k\n")
    done = run(BUILD / "podloop", f"--config={config}", "--print-config")
    assert done.returncode == 1 and f"{config}:4: maxPods: must be a whole number" in done.stderr
    assert len([line for line in done.stderr.splitlines() if "hairpinMode" in line and "kubeletCgroups" in line]) == 1


def test_a_second_podloop_is_refused(node):
    done = run(BUILD / "podloop", "--fail-swap-on=false")
    assert done.returncode == 1 and "another podloop" in done.stderr


def test_pods_that_do_not_fit_are_refused(node):
    node.put(pod("gpu", container(resources={"limits": {"example.test/gpu": 1}})))
    node.put(pod("elsewhere", nodeSelector={"zone": "b"}))
    node.put(pod("here", nodeSelector={"kubernetes.io/os": "linux"}))
    assert "spec.containers[0].resources" in node.await_phase("gpu", "Failed")["status"]["message"]
    assert node.await_phase("elsewhere", "Failed")["status"]["reason"] == "NodeAffinity"
    assert node.await_ready("here")["status"]["hostIP"] == NODE_IP
    assert node.runtime_ids("gpu") == node.runtime_ids("elsewhere") == []


def test_an_overrun_is_measured_and_reported_but_a_system_pod_stays(node):
    app = container(script="head -c 3m /dev/zero > /v/f; " + IDLE, mounts=[{"name": "v", "mountPath": "/v"}])
    volumes = [{"name": "v", "emptyDir": {"sizeLimit": "1Mi"}}]
    node.put(pod("full", app, volumes=volumes, priorityClassName="system-cluster-critical"))
    node.await_ready("full")
    before = node.running("full")
    until("the overrun is reported", lambda: 'Usage of EmptyDir volume "v" exceeds the limit "1Mi"' in node.log(), 120)
    assert node.running("full") == before

    summary = json.loads(get("http://127.0.0.1:10255/stats/summary"))
    (stats,) = [entry for entry in summary["pods"] if entry["podRef"]["name"] == f"full-{node.name}"]
    assert stats["volume"][0]["usedBytes"] >= 3 << 20
    assert stats["containers"][0]["memory"]["workingSetBytes"] > 0
    assert summary["node"]["cpu"]["usageCoreNanoSeconds"] >= stats["cpu"]["usageCoreNanoSeconds"] > 0
    assert 0 < summary["node"]["fs"]["availableBytes"] < summary["node"]["fs"]["capacityBytes"]
    assert f'container_cpu_usage_seconds_total{{container="app",namespace="default",pod="full-{node.name}"}}' in get(
        "http://127.0.0.1:10255/metrics/resource"
    )


def test_static_pods_run_under_pressure(fresh_node):
    fresh_node.start_agent({"evictionHard": {"memory.available": "1Pi", "nodefs.available": "1Pi"}})
    until("the pressure is reported", lambda: "Attempting to reclaim memory" in fresh_node.log())
    fresh_node.put(pod("critical"))
    fresh_node.await_ready("critical")
    stays("it keeps running", lambda: len(fresh_node.running("critical")) == 2, 11, 1)


def test_cluster_pods_are_evicted_over_their_limit_and_under_pressure(fresh_node):
    if reason := why_no_kubernetes():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    cluster = ControlPlane(fresh_node)
    cluster.start_agent()

    def eviction_message(name):
        until(f"{name} fails", lambda: cluster.get(f"pod {name}")["status"]["phase"] == "Failed", 150, 1)
        seen = cluster.get(f"pod {name}")
        assert seen["status"]["reason"] == "Evicted"
        assert condition(seen, "DisruptionTarget")["reason"] == "TerminationByKubelet"
        return seen["status"]["message"]

    writer = container(script="head -c 3m /dev/zero > /v/f; " + IDLE, mounts=[{"name": "v", "mountPath": "/v"}])
    cluster.apply(
        pod("full", writer, volumes=[{"name": "v", "emptyDir": {"sizeLimit": "1Mi"}}]),
        pod("ordinary"),
        pod("critical", priorityClassName="system-node-critical"),
    )
    assert eviction_message("full").startswith('Usage of EmptyDir volume "v" exceeds')
    cluster.await_ready("pod ordinary")
    cluster.await_ready("pod critical")

    fresh_node.stop_agent()
    cluster.start_agent({"evictionHard": {"memory.available": "1Pi"}})
    assert eviction_message("ordinary").startswith("The node was low on resource: memory.")
    until("the Node says so", lambda: condition(cluster.get("node node"), "MemoryPressure")["status"] == "True", step=1)
    until("only the critical pod runs", lambda: len(fresh_node.tasks()) == 2)
    cluster.await_ready("pod critical")


def test_an_address_that_comes_late_reaches_the_pods(fresh_node):
    sh("ip address flush dev eth0")
    fresh_node.start_agent()
    fresh_node.put(pod("early", hostNetwork=True))
    assert "hostIP" not in fresh_node.await_ready("early")["status"]
    sh("ip address add 10.99.0.1/24 dev eth0")
    until("the status has it", lambda: fresh_node.pod("early")["status"]["hostIP"] == "10.99.0.1")


def test_systemd_is_told_of_start_life_and_stop(fresh_node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("/run/notify")
        systemd.settimeout(30)
        fresh_node.start_agent(env={"NOTIFY_SOCKET": "/run/notify", "WATCHDOG_USEC": "2000000"})
        heard = []
        while heard.count(b"WATCHDOG=1") < 2 or b"READY=1" not in heard:
            heard.append(systemd.recv(4096))
        assert fresh_node.stop_agent() == 0
        while b"STOPPING=1" not in heard:
            heard.append(systemd.recv(4096))
