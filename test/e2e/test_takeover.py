"""Taking over from a real kubelet, and handing back. PODLOOP_KUBERNETES names a folder with bin/kubelet."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, IDLE, container, fast, file_exists, images, lines, pod, shared, stays, until
from harness.control_plane import ControlPlane
from harness.kubelet import CONFINED_CONFIG, cover_kernel_settings

NOTED = "echo start >> /shared/out; "


@pytest.fixture
def kubelet(fresh_node):
    program = Path(os.environ.get("PODLOOP_KUBERNETES", "/nonexistent"), "bin/kubelet")
    if not program.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PODLOOP_KUBERNETES has no bin/kubelet")
    cover_kernel_settings()
    return program


def field(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def running_pods():
    volumes = [
        {"name": "disk", "emptyDir": {}},
        {"name": "ram", "emptyDir": {"medium": "Memory"}},
        {"name": "info", "downwardAPI": {"items": [{"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}},
    ]
    mounts = [
        {"name": "disk", "mountPath": "/disk", "subPathExpr": "$(POD)/x"},
        {"name": "ram", "mountPath": "/ram", "mountPropagation": "HostToContainer"},
        {"name": "info", "mountPath": "/info"},
    ]
    env = [
        field("POD", "metadata.name"),
        field("UID", "metadata.uid"),
        field("IPS", "status.podIPs"),
        field("HOST", "status.hostIP"),
        {"name": "URL", "value": "http://$(HOST)"},
        {"name": "EMPTY"},
        {"name": "ALL", "valueFrom": {"resourceFieldRef": {"resource": "limits.ephemeral-storage"}}},
    ]
    rich = container(
        script="echo kept > /ram/f; " + NOTED + IDLE,
        mounts=mounts,
        env=env,
        ports=[{"containerPort": 80, "hostPort": 18080}, {"containerPort": 53, "protocol": "UDP"}],
        resources={"requests": {"cpu": "10m"}, "limits": {"memory": "64Mi"}},
        securityContext={"readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False},
        livenessProbe=fast(exec={"command": ["grep", "kept", "/ram/f"]}, failureThreshold=3, periodSeconds=2),
    )
    security = {"runAsUser": 1000, "fsGroup": 2000, "seccompProfile": {"type": "RuntimeDefault"}}
    started = fast(exec=file_exists("out"), failureThreshold=60)
    sidecar = container("side", restartPolicy="Always", startupProbe=started)
    on_host = container(script=NOTED + IDLE, securityContext={"privileged": True}, ports=[{"containerPort": 18081}])
    return [
        pod("rich", rich, volumes=volumes, securityContext=security, hostname="box", subdomain="sub"),
        pod("ordered", initContainers=[container("init", NOTED), sidecar], shareProcessNamespace=True),
        pod("host", on_host, hostNetwork=True, hostPID=True, priorityClassName="system-node-critical"),
        pod("named", container(script=NOTED + IDLE, image="e2e.test/named:1")),
    ]


def test_pods_go_on_under_podloop_and_again_under_the_kubelet(fresh_node, kubelet):
    node = fresh_node
    images.load(["e2e.test/named:1"], ["sh"], user="root")
    steady = [manifest["metadata"]["name"] for manifest in running_pods()]
    for manifest in running_pods():
        node.put(manifest)
    node.put(pod("done", container(script=NOTED, env=[field("IP", "status.podIP")]), restartPolicy="Never"))
    node.put(pod("crashing", container(script="exit 1")))
    node.put(pod("starting", initContainers=[container("init", "until test -e /shared/go; do sleep 1; done")]))
    node.put(pod("edited", container(script="echo old >> /shared/out; " + IDLE)))
    node.start_agent(CONFINED_CONFIG, program=kubelet)
    for name in [*steady, "edited"]:
        node.await_ready(name, 120)
    node.await_phase("done", "Succeeded")
    until("it has crashed", lambda: node.container("crashing")["restartCount"] >= 1)
    until("its init container runs", lambda: node.running("starting") and node.container_id("starting", "init"))
    uids = {name: seen["metadata"]["uid"] for name, seen in node.pods().items()}
    before = {name: node.running(name) for name in steady}

    def undisturbed():
        return {name: node.running(name) for name in steady} == before

    refused = subprocess.run([BUILD / "podloop", "--fail-swap-on=false"], capture_output=True, text=True, timeout=30)
    assert refused.returncode == 1 and f"a kubelet is running (pid {node.agent.pid})" in refused.stderr

    node.stop_agent()
    node.put(pod("edited", container(script="echo new >> /shared/out; " + IDLE)))
    node.start_agent(CONFINED_CONFIG)
    until("the edit takes effect", lambda: lines("edited") == ["old", "new"])
    assert node.pod("edited")["metadata"]["uid"] != uids.pop("edited")
    until("the others keep their UIDs", lambda: {name: node.pod(name)["metadata"]["uid"] for name in uids} == uids)
    for name in steady:
        node.await_ready(name)
    node.await_phase("done", "Succeeded")
    until("the restart count goes on", lambda: node.container("crashing")["restartCount"] >= 1)
    (shared("starting") / "go").touch()
    node.await_ready("starting")
    stays("no container restarts", undisturbed, 5, 1)

    node.restart_agent()
    for name in steady:
        node.await_ready(name)
    assert undisturbed()

    node.stop_agent()
    node.start_agent(CONFINED_CONFIG, program=kubelet)
    for name in steady:
        node.await_ready(name)
    stays("the kubelet keeps them too", undisturbed, 5, 1)
    assert [lines(name) for name in [*steady, "done"]] == [["start"]] * 5


def test_a_cluster_node_keeps_its_pods_and_their_mirrors(fresh_node, kubelet):
    cluster = ControlPlane(fresh_node)
    cluster.start_agent(CONFINED_CONFIG, program=kubelet)
    cluster.apply(pod("scheduled", container(script=NOTED + IDLE)))
    cluster.await_ready("pod scheduled")
    fresh_node.put(pod("static", container(script="echo $KUBERNETES_SERVICE_HOST >> /shared/out; " + IDLE)))
    mirror = cluster.await_ready("pod static-node")["metadata"]["uid"]
    before = fresh_node.tasks()

    fresh_node.stop_agent()
    cluster.start_agent(CONFINED_CONFIG)
    until("podloop reports", lambda: "podloop" in cluster.get("node node")["status"]["nodeInfo"]["kubeletVersion"])
    fresh_node.await_ready("static")
    stays("no container restarts", lambda: fresh_node.tasks() == before, 5, 1)
    assert cluster.await_ready("pod static-node")["metadata"]["uid"] == mirror
    assert cluster.await_ready("pod scheduled")["status"]["containerStatuses"][0]["restartCount"] == 0
    assert [len(line.split(".")) for line in lines("static")] == [4]
