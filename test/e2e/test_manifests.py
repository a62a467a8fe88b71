"""The manifest folder, from a file's arrival to real containers."""

import json
import stat
from pathlib import Path

from harness import IDLE, MANIFESTS, container, get, is_ready, lines, pod, shared, stays, until


def noting(name, word, **fields):
    return pod(name, container(script=f"echo {word} >> /shared/out; " + IDLE, **fields))


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def metric(name):
    rows = get("http://127.0.0.1:10255/metrics").splitlines()
    return next(float(row.split()[-1]) for row in rows if row.startswith(name))


def test_editing_one_document_restarts_only_its_pod(node):
    def put(second):
        node.put_file("both.yaml", json.dumps(noting("kept", "one")) + "\n---\n" + json.dumps(noting("edited", second)))

    put("one")
    until("both run", lambda: lines("kept") and lines("edited"))
    (MANIFESTS / "both.yaml").rename(MANIFESTS / "renamed.yaml")
    stays("a rename restarts nothing", lambda: lines("kept") == lines("edited") == ["one"], 2)
    (MANIFESTS / "renamed.yaml").rename(MANIFESTS / "both.yaml")
    put("two")
    until("the edit runs", lambda: lines("edited") == ["one", "two"])
    assert lines("kept") == ["one"]


def test_an_edit_under_an_explicit_uid_takes_effect(node):
    for count, word in enumerate(("one", "two"), 1):
        node.put(noting("fixed", word) | {"metadata": {"name": "fixed", "uid": "fixed-uid"}})
        until(f"version {word} runs", lambda: len(lines("fixed")) == count)
    assert lines("fixed") == ["one", "two"]
    assert node.await_ready("fixed")["metadata"]["uid"] == "fixed-uid"


def test_a_file_moved_under_a_new_pod_name_gets_the_host_port(node):
    ports = [{"containerPort": 80, "hostPort": 8080}]
    node.put(pod("before", container(ports=ports)))
    node.await_ready("before")
    node.remove("before")
    node.put(pod("after", container(ports=ports)))
    node.await_ready("after")


def test_a_pod_waits_for_its_config_map_and_follows_it(node):
    script = "while sleep 0.1; do cp /conf/colour /shared/out; done & " + IDLE
    app = container(script=script, mounts=[{"name": "conf", "mountPath": "/conf"}])
    node.put(pod("coloured", app, volumes=[{"name": "conf", "configMap": {"name": "colours"}}]))
    node.await_phase("coloured", "Pending")
    until("the cause is named", lambda: "colours" in node.podloopctl("why", "coloured").stdout)
    for colour in ("red", "blue"):
        node.put(config_map("colours", colour=colour))
        until(f"the volume says {colour}", lambda: lines("coloured") == [colour])
    assert node.container("coloured")["restartCount"] == 0


def test_last_good_versions_outlast_a_restart_and_a_power_cut(fresh_node):
    node = fresh_node
    node.start_agent()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"WORD": "hush-hush"}}
    good = noting("till", "$WORD", envFrom=[{"secretRef": {"name": "login"}}])
    node.put(secret)
    node.put(good)
    node.await_ready("till")
    before = node.running("till")

    node.put_file("login.json", "{")
    node.put(noting("till", "typo", securityContex={}))
    until("both errors are counted", lambda: metric('podloop_manifest_errors{source="file"}') == 2)
    assert node.log().count("securityContex:") == 1
    node.restart_agent()
    node.await_ready("till")
    stays("the pod keeps its containers", lambda: node.running("till") == before, 2, 0.5)

    node.power_cut()
    node.start_agent_again()
    until("it runs again", lambda: lines("till") == ["hush-hush"] * 2 and is_ready(node.pod("till")))
    assert "hush-hush" not in node.log()
    assert {stat.S_IMODE(file.stat().st_mode) for file in Path("/var/lib/kubelet/podloop").rglob("*.ckpt")} == {0o600}
    node.put(secret)
    node.put(good)
    until("the errors are gone", lambda: metric('podloop_manifest_errors{source="file"}') == 0)


def test_an_edit_made_while_the_agent_was_down_stops_the_old_pod_first(fresh_node):
    def version(word):
        trap = f"trap 'sleep 1; echo stop-{word} >> /shared/out; exit 0' TERM"
        return pod("web", container(script=f"{trap}; echo {word} >> /shared/out; while :; do sleep 9 & wait; done"))

    node = fresh_node
    node.start_agent()
    node.put(version("one"))
    until("it runs", (shared("web") / "out").exists)
    node.stop_agent()
    node.put(version("two"))
    node.put_file("broken.yaml", "{")
    node.start_agent_again()
    until("the edit runs", lambda: "two" in lines("web"))
    assert lines("web") == ["one", "stop-one", "two"]
