"""podloopctl, as an operator uses it."""

import contextlib
import json
import os
import pty
import socket
import subprocess

import pytest
from harness import BUILD, IDLE, MANIFESTS, SERVE, container, fast, images, lines, pod, shared, until


def ctl(node, *words, code=0):
    done = node.podloopctl(*words)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def says(node, command, *phrases):
    """The command's output, once it holds every phrase."""
    def output():
        text = node.podloopctl(*command.split()).stdout
        if not all(phrase in text for phrase in phrases):
            raise LookupError(text)
        return text

    return until(f"{command} says {phrases}", output, step=0.1)


def ready(node, name):
    ctl(node, "wait", name, "--timeout", "90s")


def on_terminal(*words, **env):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | env
    subprocess.run([BUILD / "podloopctl", *words], stdout=theirs, env=env, check=True)
    os.close(theirs)
    shown = b""
    # A terminal ends with an error, not with an empty read.
    with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while piece := screen.read(65536):
            shown += piece
    return shown.decode()


def test_a_running_pod_can_be_looked_at_and_used(node):
    app = container(script="seq 5; " + IDLE, env=[{"name": "TOKEN", "value": "hunter2"}])
    node.put(pod("shop", app, meta={"namespace": "retail"}))
    ready(node, "shop")
    assert ctl(node, "-n", "retail", "get", "pods").splitlines()[1].split()[:4] == ["shop-node", "1/1", "Running", "0"]
    assert "pods -A" in node.podloopctl("pods").stderr
    assert "10.88." in ctl(node, "get", "pods", "-A", "-owide")
    described = ctl(node, "describe", "pod", "shop-node")
    assert "StartContainer" in described and "ready for" in described
    as_json = ctl(node, "pods", "retail/shop", "-o", "json")
    assert json.loads(as_json)["status"]["phase"] == "Running"
    assert "hunter2" not in described + as_json + ctl(node, "pods", "-A", "-o", "yaml") + ctl(node, "events", "-A")
    until("it has logged", lambda: ctl(node, "logs", "shop", "--tail=2") == "4\n5\n")
    assert ctl(node, "logs", "shop", "--since", "1ms") == ""
    done = node.podloopctl("exec", "shop", "--", "sh", "-c", "echo out; echo err >&2; exit 7")
    assert (done.stdout, done.stderr, done.returncode) == ("out\n", "err\n", 7)
    says(node, "top -A", "shop-node")
    assert says(node, "__complete logs sh", "shop") == "shop\n"
    assert "Did you mean shop" in ctl(node, "why", "shpo", code=1)
    assert "\x1b[32m" in on_terminal("pods", "-A")
    assert "\x1b" not in on_terminal("pods", "-A", NO_COLOR="1") + described


def test_why_names_each_fault(node):
    limit = {"limits": {"memory": "16Mi"}}
    node.put(pod("unready", container(script=SERVE, readinessProbe=fast(httpGet={"path": "/healthz", "port": 80}))))
    node.put(pod("crashing", container(script=r"printf 'no \033[31mdatabase\n'; exit 3")))
    # containerd misses an OOM kill now and then, so there are many.
    node.put(pod("greedy", container(script="sleep 0.3; a=x; while :; do a=$a$a; done", resources=limit),
                 meta={"annotations": {"podloop.io/max-restart-backoff": "3s"}}))
    node.put(pod("stuck", container(livenessProbe=fast(tcpSocket={"port": 81}))))
    node.put(pod("imageless", container(image="e2e.test/none:1", imagePullPolicy="Never")))
    node.put_file("typo.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: typo}\nspec:\n  containers: [{name: a}]\n")
    assert "typo.yaml:5: spec.containers[0].image" in ctl(node, "why", "typo")
    assert "invalid" in ctl(node, "manifests")
    says(node, "why unready", "GET /healthz on port 80", "has returned 404")
    says(node, "why crashing", "skips the wait", "exited 3", r"no \x1b[31mdatabase")
    assert says(node, "logs crashing --previous", "database") == "no \x1b[31mdatabase\n"
    says(node, "why imageless", "imagePullPolicy is Never")
    says(node, "why stuck", "was killed, because its liveness probe")
    says(node, "why greedy", "OOMKilled at its 16Mi memory limit")
    late = node.podloopctl("wait", "unready", "--timeout", "5s")
    assert late.returncode == 1 and "timed out" in late.stderr and "returned 404" in late.stderr


def test_watches_and_follows_see_what_happens_next(node):
    watchers = {
        "pods-w": ("pods", "late", "-w"),
        "names-w": ("pods", "-w", "-o", "name"),
        "events-w": ("events", "-w"),
    }
    for name, words in watchers.items():
        node.spawn(name, [BUILD / "podloopctl", *words])
    node.put(pod("late", container(script="echo one; until [ -e /shared/go ]; do sleep 0.1; done; echo two"),
                 restartPolicy="Never"))
    ready(node, "late")
    follower = node.spawn("logs-f", [BUILD / "podloopctl", "logs", "-f", "late"])
    until("the first line comes", lambda: node.log("logs-f") == "one\n")
    (shared("late") / "go").touch()
    assert follower.wait(60) == 0 and node.log("logs-f") == "one\ntwo\n"
    until("the watch sees it end", lambda: "Completed" in node.log("pods-w"))
    until("the names are watched too", lambda: "pod/late-node\n" in node.log("names-w"))
    until("so are the events", lambda: "Started container" in node.log("events-w"))


def test_a_job_runs_again_and_wait_gives_its_code(node):
    node.put(pod("job", container(script="echo ran >> /shared/out; exit 3"), restartPolicy="Never"))
    ctl(node, "wait", "job", "--for", "finished", code=3)
    ctl(node, "restart", "job")
    ctl(node, "wait", "job", "--for=finished", code=3)
    assert lines("job") == ["ran", "ran"]
    ctl(node, "wait", "job", "--for=condition=Ready", code=1)


def test_a_release_is_followed_from_staging_to_rollback(node):
    def release(script, **fields):
        node.put(pod("till", container(script=script, readinessProbe=fast(tcpSocket={"port": 80}), **fields)))

    release("echo first >> /shared/out; " + SERVE)
    ready(node, "till")
    release("echo second >> /shared/out; " + SERVE, image="e2e.test/till:2", imagePullPolicy="Never")
    ctl(node, "wait", "till", "--timeout", "0", code=1)
    says(node, "pods", "e2e.test/till:2")
    says(node, "why till", "Revision 1 keeps running")
    images.load(["e2e.test/till:2"], ["sh"])
    ready(node, "till")
    assert lines("till") == ["first", "second"]
    assert "now names another image" not in ctl(node, "why", "till")
    images.load(["e2e.test/till:2"], ["sh", "-i"])
    says(node, "why till", "now names another image")

    release("echo cannot open the drawer; exit 1")
    says(node, "why till", "skips the wait")
    assert "revision 2" in ctl(node, "rollback", "till")
    says(node, "why till", "till is ready", "cannot open the drawer")
    assert says(node, "logs till --previous", "drawer") == "cannot open the drawer\n"
    history = ctl(node, "history", "till")
    assert "rolled back, in the file" in history and "+    image: e2e.test/till:2" in history
    ctl(node, "wait", "till", code=1)
    node.remove("till")
    says(node, "why till", "has been removed")


def test_doctor_with_and_without_an_agent(fresh_node):
    node = fresh_node
    node.start_agent()
    says(node, "doctor", "All is well")
    assert ctl(node, "log-level", "debug") == "debug\n"
    assert str(MANIFESTS) in ctl(node, "config")
    node.stop_agent()
    gone = node.podloopctl("pods")
    assert gone.returncode == 69 and "systemctl start podloop" in gone.stderr

    with socket.create_server(("127.0.0.1", 10248)):
        flags = ["--cgroup-driver=systemd", f"--pod-manifest-path={MANIFESTS}", "--fail-swap-on=false"]
        found = json.loads(ctl(node, "doctor", "-o", "json", "--", *flags, code=1))["items"]
    assert {check["name"] for check in found if check["result"] == "failed"} == {"ports"}
    assert "follows the runtime's driver, cgroupfs" in json.dumps(found)
    node.containerd.terminate()
    node.containerd.wait()
    assert "containerRuntimeEndpoint" in ctl(node, "doctor", code=1)


@pytest.mark.parametrize("words", ["pdos", "logs", "why a b", "pods -o xml", "wait a --for x", "wait a --timeout soon"])
def test_wrong_usage_is_named(words, tmp_path):
    command = [BUILD / "podloopctl", "--socket", tmp_path / "none.sock", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "--help" in done.stderr


def test_bash_completion_offers_commands():
    script = 'source <("$0" completion bash); COMP_WORDS=("$0" ro); COMP_CWORD=1; _podloopctl; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script, BUILD / "podloopctl"], text=True) == "rollback\n"
