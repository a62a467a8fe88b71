"""Pods that share shims, on a containerd with the lean settings."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import get, is_ready, sh, until
from harness.manifests import IDLE, container, fast, lines, pod, shared
from throwaway.tools import stays

NOTES_START = "echo began >> /shared/out; " + IDLE


def server(name, **fields):
    return pod(name, container(script=NOTES_START), **fields)


def status_field(pid, field):
    return re.search(rf"^{field}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def is_alive(pid):
    try:
        return status_field(pid, "State") != "Z"
    except OSError:
        return False


def shims(node, *names):
    tasks = node.tasks()
    return {int(status_field(tasks[task], "PPid")) for name in names for task in node.running(name)}


def start(node, *manifests):
    for manifest in manifests:
        node.put(manifest)
    for manifest in manifests:
        node.await_ready(manifest["metadata"]["name"])


def restart_containerd(node, lean):
    node.containerd.terminate()
    node.containerd.wait()
    node.lean = lean
    node.start_containerd()


@pytest.fixture
def node(make_node):
    if not shutil.which("crun"):
        pytest.skip("crun is not installed")
    node = make_node(lean=True)
    node.start_agent()
    return node


def test_who_shares_a_shim(node):
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": True}
    chosen = {"annotations": {"io.containerd.runc.v2.group": "mine"}}
    start(node, server("a", meta=chosen), server("db-0", meta={"ownerReferences": [owner]}))
    node.restart_agent()
    start(node, server("b"))
    start(
        node,
        server("db-1", meta={"ownerReferences": [owner]}),
        server("elsewhere", meta=chosen | {"namespace": "bank"}),
        server("job", meta=chosen, restartPolicy="Never"),
        server("apart", meta={"annotations": {"podloop.io/own-shim": "true"}}),
    )
    assert len(shims(node, "a", "b", "db-0")) == 1
    assert len(shims(node, "a", "db-1", "elsewhere", "job", "apart")) == 5


def test_a_group_outlasts_its_first_pod_and_the_settings(node):
    start(node, server("first"))
    start(node, server("second"))
    (shim,) = shims(node, "first", "second")
    assert sh("crun --root /run/containerd/runc/k8s.io list -q").count(node.container_id("second")) == 1
    node.remove("first")
    until("the first has gone", lambda: not node.runtime_ids("first"))
    pid = node.pid("second")

    restart_containerd(node, lean=False)
    start(node, server("stock"))
    assert shim not in shims(node, "stock")
    restart_containerd(node, lean=True)
    start(node, server("third"))
    assert shims(node, "second", "third") == {shim}
    assert (node.pid("second"), lines("second")) == (pid, ["began"])

    for name in ("second", "third"):
        node.remove(name)
    until("the shim ends with its last pod", lambda: not is_alive(shim))


@pytest.mark.parametrize("agent_is_down", [False, True])
def test_the_pods_of_a_dead_shim_come_back_once(node, agent_is_down):
    # Each instance writes a name of its own, from a child, which with hostPID outlives its parent.
    script = """me=$(cat /proc/sys/kernel/random/uuid); echo began >> /shared/out
                while :; do echo $me >> /shared/beats; sleep 0.1; done & wait"""
    names = ["a", "b", "c"]
    start(node, *(pod(name, container(script=script), hostPID=True, terminationGracePeriodSeconds=1) for name in names))
    start(node, server("job", restartPolicy="Never"))
    (shim,) = shims(node, *names)
    tasks = node.tasks()
    old = [tasks[task] for name in names for task in node.running(name)]
    if agent_is_down:
        node.stop_agent(signal.SIGKILL)
    os.kill(shim, signal.SIGKILL)
    if agent_is_down:
        node.start_agent_again()

    for name in names:
        until(f"{name} is back", lambda: node.container(name)["restartCount"] == 1 and is_ready(node.pod(name)))
    stays("each began once more", lambda: all(len(lines(name)) <= 2 for name in names), 2)
    assert not list(filter(is_alive, old))
    for name in names:
        beats = lines(name, "beats")
        assert len(set(beats)) == 2 and beats == sorted(beats, key=beats.index), "two instances ran side by side"
    assert len(shims(node, *names)) == 1
    assert (node.pod("job")["status"]["phase"], lines("job")) == ("Running", ["began"])
    for name in names:
        node.remove(name)
    until("they can be removed", lambda: not any(map(node.runtime_ids, names)))


def test_a_frozen_shim_kills_nobody_and_takes_no_new_pod(node):
    # It answers only once its log line has been taken, and the line is longer than the pipes hold.
    (shared("http") / "answer").write_text("""#!/bin/sh
        [ ! -e /shared/loud ] || head -c 300000 /dev/zero >/proc/1/fd/1
        printf 'HTTP/1.0 200 OK\\n\\n'
        timeout 1 cat >/dev/null""")
    (shared("http") / "answer").chmod(0o755)
    by_http = fast(httpGet={"port": 80}, timeoutSeconds=2, failureThreshold=2, initialDelaySeconds=1)
    by_exec = fast(exec={"command": ["true"]}, timeoutSeconds=2, failureThreshold=2)
    start(
        node,
        pod("http", container(script="nc -ll -p 80 -e /shared/answer & " + IDLE, livenessProbe=by_http)),
        pod("exec", container(livenessProbe=by_exec)),
    )
    (shim,) = shims(node, "http", "exec")
    pids = [node.pid("http"), node.pid("exec")]

    os.kill(shim, signal.SIGSTOP)
    (shared("http") / "loud").touch()
    start(node, server("new"))
    until("the probe stalls", lambda: "shares with others does not answer" in node.podloopctl("events").stdout)
    stays("nobody is being stopped", lambda: "Killing" not in node.podloopctl("events").stdout, 8, step=1)
    (shared("http") / "loud").unlink()
    os.kill(shim, signal.SIGCONT)

    stays("they run on", lambda: all(map(is_alive, pids)), 4)
    assert shim not in shims(node, "new")


def test_a_frozen_shim_does_not_hold_up_statistics(node):
    start(node, server("frozen"), server("other", meta={"namespace": "bank"}))
    (shim,) = shims(node, "frozen")
    os.kill(shim, signal.SIGSTOP)
    try:
        summary = json.loads(get("http://127.0.0.1:10255/stats/summary"))
    finally:
        os.kill(shim, signal.SIGCONT)

    containers = {one["podRef"]["namespace"]: one["containers"][0] for one in summary["pods"]}
    assert [one["memory"]["workingSetBytes"] > 0 for one in containers.values()] == [True, True]
    assert [namespace for namespace, one in containers.items() if "rootfs" in one] == ["bank"]


def test_a_job_that_crun_cannot_start_fails_once(node):
    node.put(pod("bad", container(command=["/absent"]), restartPolicy="Never"))
    node.await_phase("bad", "Failed")
    status = node.container("bad")
    assert (status["state"]["terminated"]["reason"], status["restartCount"]) == ("StartError", 0)
