"""A static pod's life on real containerd: start, probes, restarts, edits, removal and agent restarts."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from harness import (
    IDLE, NODE_IP, SERVE, Target, condition, container, fast, file_exists, get, is_ready, lines, pod, report, sh,
    shared, stays, until,
)


def noting(word):
    return f"echo {word} >> /shared/out; "


def leftovers(uid):
    return sh(f"find /var/lib/kubelet/pods /var/log/pods /sys/fs/cgroup -ignore_readdir_race -name '*{uid}*'; "
              f"find /var/log/containers -ignore_readdir_race -lname '*{uid}*'; grep {uid} /proc/mounts; true")


def test_a_pod_runs_under_the_kubelets_names_and_leaves_nothing(node):
    app = container(command=["sh", "-c"], args=['echo "$GREETING"; httpd -h /www; ' + IDLE],
                    env=[{"name": "GREETING", "value": "good day"}])
    node.put(pod("web", app))
    web = node.await_ready("web")
    uid, status, id_ = web["metadata"]["uid"], web["status"], node.container_id("web")
    assert (status["phase"], status["qosClass"], status["hostIP"]) == ("Running", "BestEffort", NODE_IP)
    assert until("it serves", lambda: get(f"http://{status['podIP']}/")) == "hello\n"
    labels = json.loads(sh(f"ctr -n k8s.io containers info {id_}"))["Labels"]
    assert (labels["io.kubernetes.pod.uid"], labels["io.kubernetes.container.name"]) == (uid, "app")
    link = Path(f"/var/log/containers/web-node_default_app-{id_}.log")
    assert until("it logs", link.read_text).endswith(" stdout F good day\n")
    assert str(link.readlink()) == f"/var/log/pods/default_web-node_{uid}/app/0.log"

    node.remove("web")
    until("all of it is gone", lambda: not (node.runtime_ids("web") or leftovers(uid) or "web" in node.pods()))


@pytest.mark.parametrize("policy, code, phase", [
    ("Never", 0, "Succeeded"), ("Never", 3, "Failed"), ("OnFailure", 0, "Succeeded"),
])
def test_a_pod_finishes(node, policy, code, phase):
    name = f"{policy}-{code}".lower()
    node.put(pod(name, container(script=f"printf bye > /dev/termination-log; exit {code}"), restartPolicy=policy))
    node.await_phase(name, phase)
    status = node.container(name)
    ended = status["state"]["terminated"]
    assert (ended["exitCode"], ended["message"], status["restartCount"]) == (code, "bye", 0)
    until("its sandbox stops", lambda: not node.running(name))


@pytest.mark.parametrize("policy, code", [("Always", 0), ("OnFailure", 3)])
def test_a_container_restarts_once_and_then_backs_off(node, policy, code):
    name = f"looping-{code}"
    node.put(pod(name, container(script=f"exit {code}"), restartPolicy=policy))
    status = node.await_waiting(name, "CrashLoopBackOff")
    assert status["restartCount"] >= 1
    assert status["lastState"]["terminated"]["exitCode"] == code


def test_a_killed_container_and_a_killed_sandbox_are_replaced(node):
    node.put(pod("victim", meta={"annotations": {"podloop.io/max-restart-backoff": "1s"}}))
    node.await_ready("victim")
    (sandbox,) = node.running("victim") - {node.container_id("victim")}
    os.kill(node.pid("victim"), signal.SIGKILL)
    until("one restart", lambda: (status := node.container("victim"))["restartCount"] == 1 and status["ready"])
    assert node.container("victim")["lastState"]["terminated"]["exitCode"] == 137
    assert sandbox in node.running("victim")
    os.kill(node.tasks()[sandbox], signal.SIGKILL)
    until("two restarts", lambda: (status := node.container("victim"))["restartCount"] == 2 and status["ready"])
    assert len(node.running("victim")) == 2


def test_what_cannot_start_says_why(node):
    node.put(pod("unpulled", container(image="e2e.test/absent:1", imagePullPolicy="Never")))
    node.put(pod("unpullable", container(image="127.0.0.1:1/absent:1")))
    node.put(pod("mistyped", container(command=["no-such-program"]), restartPolicy="Never"))
    node.await_waiting("unpulled", "ErrImageNeverPull")
    node.await_waiting("unpullable", "ErrImagePull", "ImagePullBackOff")
    node.await_phase("mistyped", "Failed")
    assert "no-such-program" in node.container("mistyped")["state"]["terminated"]["message"]


def test_readiness_follows_its_probe_and_restarts_nothing(node):
    node.put(pod("moody", container(script=SERVE, readinessProbe=fast(httpGet={"port": "www", "path": "/ok"}),
                                    ports=[{"name": "www", "containerPort": 80}])))
    assert condition(node.await_phase("moody", "Running"), "Ready")["reason"] == "ContainersNotReady"
    (shared("moody") / "ok").touch()
    node.await_ready("moody")
    (shared("moody") / "ok").unlink()
    until("it is not Ready", lambda: not is_ready(node.pod("moody")))
    assert node.container("moody")["restartCount"] == 0


def test_liveness_waits_for_startup_and_then_restarts(node):
    target = Target(tls=True)
    target.answer = lambda path: (500, {})
    node.put(pod("slow", container(startupProbe=fast(exec=file_exists("up"), failureThreshold=100),
                                   livenessProbe=fast(httpGet=target.http_get(scheme="HTTPS")))))
    node.await_phase("slow", "Running")
    stays("liveness is not asked", lambda: not target.requests and not node.container("slow")["started"], 1.5)
    (shared("slow") / "up").touch()
    until("it is restarted", lambda: node.container("slow")["restartCount"] >= 1)


def test_a_pod_on_the_host_network_has_the_nodes_address(node):
    app = container(script="httpd -p 8123 -h /www; " + report("readlink /proc/self/ns/net", "hostname"),
                    readinessProbe=fast(tcpSocket={"port": 8123}))
    assert node.output(pod("hosted", app, hostNetwork=True)) == [os.readlink("/proc/thread-self/ns/net"), node.name]
    assert node.await_ready("hosted")["status"]["podIP"] == NODE_IP


def test_an_edit_stops_the_old_pod_before_the_new_one_starts(node):
    node.put(pod("edited", container(script="trap 'sleep 1; echo stop >> /shared/out; exit' TERM; " + noting("old")
                                     + "sleep 3600 & wait")))
    until("the old one runs", lambda: lines("edited"))
    node.put(pod("edited", container(script=noting("new") + IDLE)))
    until("the new one runs", lambda: "new" in lines("edited"))
    assert lines("edited") == ["old", "stop", "new"]


def test_a_process_that_ignores_sigterm_is_killed_after_its_grace(node):
    script = "trap 'echo term >> /shared/out' TERM; " + noting("up") + "while :; do sleep 3600 & wait; done"
    node.put(pod("stubborn", container(script=script), terminationGracePeriodSeconds=3))
    until("it runs", lambda: lines("stubborn"))
    removed = time.monotonic()
    node.remove("stubborn")
    until("it is killed", lambda: not node.running("stubborn"), 25, step=0.2)
    assert lines("stubborn") == ["up", "term"]
    assert time.monotonic() - removed >= 2


def test_a_restarted_agent_picks_up_where_it_left(fresh_node):
    node = fresh_node
    node.start_agent()
    scratch = {"volumes": [{"name": "ram", "emptyDir": {"medium": "Memory"}}]}
    for name in ("kept", "dropped"):
        node.put(pod(name, container(script="echo mine > /ram/f; " + noting("up") + IDLE,
                                     mounts=[{"name": "ram", "mountPath": "/ram"}]), **scratch))
    node.put(pod("done", container(script=noting("ran")), restartPolicy="Never"))
    kept, dropped = (node.await_ready(name)["metadata"]["uid"] for name in ("kept", "dropped"))
    node.await_phase("done", "Succeeded")
    before = node.running("kept")

    assert node.stop_agent() == 0
    node.remove("dropped")
    node.start_agent_again()
    node.await_ready("kept")
    node.await_phase("done", "Succeeded")
    until("the dropped pod is gone", lambda: not node.runtime_ids("dropped") and not leftovers(dropped))
    assert (node.running("kept"), lines("kept"), lines("done")) == (before, ["up"], ["ran"])
    assert Path(f"/var/lib/kubelet/pods/{kept}/volumes/kubernetes.io~empty-dir/ram/f").read_text() == "mine\n"
