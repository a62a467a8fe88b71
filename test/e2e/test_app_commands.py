"""podloopctl's commands for apps, as an operator uses them."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, IDLE, container, pod, until
from throwaway.machine import SCRATCH

APPS = SCRATCH / "apps"


@pytest.fixture(scope="module")
def module_node(make_module_node):
    node = make_module_node()
    node.start_agent(flags=[f"--apps-dir={APPS}"])
    return node


def thing(ns, kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": ns}} | fields


def workload(ns, name, app, kind="Deployment", **spec):
    template = {"metadata": {"labels": {"tier": name}}, "spec": pod(name, app)["spec"]}
    selector = {"matchLabels": {"tier": name}}
    return thing(ns, kind, name, "apps/v1", spec={"selector": selector, "template": template} | spec)


def job(ns, name, script, annotations=None):
    template = {"spec": pod(name, container(script=script), restartPolicy="Never")["spec"]}
    made = thing(ns, "Job", name, "batch/v1", spec={"backoffLimit": 0, "template": template})
    made["metadata"]["annotations"] = annotations or {}
    return made


def text_of(*objects):
    return "".join(f"---\n{json.dumps(each)}\n" for each in objects)


def ctl(*words, code=0, given=""):
    """Standard output, then standard error."""
    done = subprocess.run([BUILD / "podloopctl", *words], input=given, capture_output=True, text=True, timeout=240)
    said = done.stdout + done.stderr
    print("$ podloopctl", *words, "\n" + said)
    assert done.returncode == code, said
    return said


def apply(name, *objects, flags=(), code=0):
    return ctl("apply", name, "-f", "-", "--timeout", "3m", *flags, code=code, given=text_of(*objects))


def state_of(name):
    return json.loads(ctl("apps", name, "-o", "json"))


def test_an_app_is_released_compared_rolled_back_and_deleted(node, tmp_path):
    def shop(version):
        app = container(script="echo hello; " + IDLE, env=[{"name": "TOKEN", "value": "hunter" + version}])
        storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"metadata": {"name": "data"}, "spec": storage}
        ports = [{"port": 80, "nodePort": 30080}]
        db = container(script="echo rows; " + IDLE, mounts=[{"name": "data", "mountPath": "/data"}])
        return [
            workload("retail", "web", app, replicas=2),
            workload("retail", "db", db, "StatefulSet", serviceName="db", volumeClaimTemplates=[claim]),
            thing("retail", "Service", "web", spec={"type": "NodePort", "selector": {"tier": "web"}, "ports": ports}),
        ]

    assert "web.retail:80 from pods" in apply("shop", *shop("1"))
    assert "unchanged" in apply("shop", *shop("1"))
    assert "unchanged" in ctl("apply", "shop", "-f", str(APPS / "shop"))
    assert ctl("apps").splitlines()[1].split()[:4] == ["shop", "Ready", "1", "3/3"]
    assert ":30080" in ctl("apps", "shop")
    assert "retail/db-0" in ctl("pods")
    assert len(ctl("pods", "-l", "tier in (web)", "-o", "name").splitlines()) == 2
    until("db-0 has logged", lambda: ctl("logs", "db-0") == "rows\n")
    assert ctl("logs", "sts/db", "app") == ctl("logs", "db", "-n", "retail") == "rows\n"
    until("both pods have logged", lambda: ctl("logs", "deployment/web").count("] hello") == 2)
    assert ctl("exec", "statefulset/db", "--", "hostname") == "db-0\n"
    assert "has 2 pods" in ctl("exec", "web", "--", "true")
    ctl("cp", "db:/etc/hostname", str(tmp_path))
    assert (tmp_path / "hostname").read_text().strip() == "db-0"
    assert "app/shop is ready" in ctl("why", "web")
    assert "Deployment retail/web is ready" in ctl("wait", "deploy/web", "--for=condition=available")
    assert "stop app/shop" in ctl("stop", "web", code=1)
    assert "no app has a Job web" in ctl("logs", "job/web", code=1)
    assert [row.split()[6] for row in ctl("pods", "-o", "wide").splitlines()[1:4]] == ["1"] * 3
    assert "StatefulSet/db" in ctl("describe", "db-0")
    assert "all 3 pods" in ctl("wait", "-l", "tier")
    assert "no pod has" in ctl("wait", "-l", "tier=none", "--timeout", "0", code=1)
    assert "shop" in ctl("__complete", "why", "").split()

    assert ctl("diff", "shop", "-f", "-", given=text_of(*shop("1"))) == ""
    diff = ctl("diff", "shop", "-f", "-", given=text_of(*shop("2")), code=1)
    assert "Deployment retail/web would roll" in diff and "retail/db" not in diff
    ctl("diff", "shop", "-f", "-", given="kind: [", code=2)
    assert "does not move it" in apply("shop", *shop("2"), flags=["-n", "other"], code=1)
    assert "retail/db" not in apply("shop", *shop("2"), flags=["-n", "retail"])
    history = ctl("history", "shop")
    assert "env[TOKEN].value" in history
    as_data = ctl("history", "shop", "-o", "json") + ctl("apps", "-o", "yaml")
    assert "hunter" not in diff + history + as_data + ctl("events", "shop")
    assert "rollback app/shop" in ctl("rollback", "db-0", code=1)
    assert "revision 1" in ctl("rollback", "shop")
    ctl("wait", "shop")

    assert "in use" in ctl("volumes", "delete", "data-db-0", code=1)
    (claim,) = json.loads(ctl("volumes", "-o", "json"))["items"]
    assert "retail/data-db-0 stays" in ctl("delete", "shop", "-n", "retail")
    assert not node.pods() and Path(claim["path"]).is_dir()
    assert claim["path"] in ctl("volumes")
    ctl("volumes", "delete", "retail/data-db-0")
    assert not Path(claim["path"]).exists()
    ctl("delete", "shop", code=1)


def test_bad_input_changes_nothing(node, tmp_path):
    good = workload("input", "web", container())
    apply("input", good)
    before = {file: file.read_bytes() for file in (APPS / "input").rglob("*")}
    (tmp_path / "web.yaml").write_text(text_of(workload("input", "web", container(), replicas=-1)))
    assert f"{tmp_path}/web.yaml:2: spec.replicas" in ctl("apply", "input", "-f", str(tmp_path), code=1)
    assert "Nothing has been changed" in ctl("apply", "input", "-f", "-", code=1)
    policy = thing("input", "NetworkPolicy", "deny", "networking.k8s.io/v1", spec={"podSelector": {}})
    assert "input/deny" in apply("input", good, policy, code=1)
    assert before == {file: file.read_bytes() for file in (APPS / "input").rglob("*")}
    apply("input", good, policy, flags=["--ignore-network-policies"])

    (APPS / "input" / "typo.yaml").write_text("kind: [")
    assert "typo.yaml" in ctl("wait", "input", code=1)
    ctl("validate", str(APPS / "input"), code=1)
    (APPS / "input" / "typo.yaml").write_text(text_of(workload("input", "more", container())))
    ctl("wait", "input")
    assert state_of("input")["runningRevision"] == 2
    ctl("delete", "input")


def test_a_failed_release_is_explained(node):
    apply("fails", workload("fails", "web", container()))
    hook = job("fails", "migrate", "echo no such table; exit 3", {"helm.sh/hook": "pre-upgrade"})
    said = apply("fails", workload("fails", "web", container()), hook, code=1)
    assert "exited 3" in said and "no such table" in said

    broken = container(script="echo bad config; exit 7", readinessProbe={"exec": {"command": ["false"]}})
    said = apply("fails", workload("fails", "web", broken, progressDeadlineSeconds=8), code=1)
    assert "bad config" in said and "Revision 1 runs instead" in said
    assert "bad config" in ctl("why", "fails") and "bad config" in ctl("history", "fails")

    absent = container(image="podloop.test/absent:1", imagePullPolicy="Never")
    said = apply("fails", workload("fails", "web", absent), flags=["--timeout", "3s"], code=1)
    assert "podloop.test/absent:1" in said and "goes on" in said
    ctl("delete", "fails")


def test_apply_waits_for_the_hooks_that_follow_a_release(node):
    def hooked(script):
        return job("hooked", "seed", script, {"helm.sh/hook": "post-install,post-upgrade"})

    for _ in range(2):
        said = apply("hooked", hooked("echo no such row; exit 4"), code=1)
        assert "no such row" in said and "Revision 1 stays" in said
    assert ctl("apps").splitlines()[1].split()[:4] == ["hooked", "Ready", "1", "-"]
    ctl("wait", "job/seed", "--for=condition=complete", code=1)
    apply("hooked", hooked("sleep 1; touch /shared/done"))
    assert (SCRATCH / "shared" / "seed" / "done").exists()
    ctl("delete", "hooked")


def test_apply_fails_at_once_on_a_name_that_another_app_has(node):
    apply("holder", workload("taken", "web", container()))
    said = apply("rival", workload("taken", "web", container()), code=1)
    assert "is refused" in said and "holder" in said and "podloopctl delete rival" in said
    assert "is refused" in ctl("wait", "rival", code=1)
    ctl("delete", "rival")
    ctl("delete", "holder")


def test_nothing_is_applied_or_deleted_while_the_apps_folder_is_away(node):
    def problem():
        return json.loads(ctl("apps", "-o", "json"))["problem"]

    apply("stays", thing("away", "Pod", "stays", spec=pod("stays")["spec"]))
    assert "REVISION" in ctl("history", "stays"), "an app comes before a pod of its own"
    APPS.rename(SCRATCH / "elsewhere")
    try:
        until("the agent has missed it", problem)
        assert "Nothing has been changed" in apply("new", workload("away", "web", container()), code=1)
        assert "Nothing has been changed" in ctl("delete", "stays", code=1)
        assert not APPS.exists() and state_of("stays")["state"] == "Ready"
    finally:
        (SCRATCH / "elsewhere").rename(APPS)
    until("the agent has found it", lambda: not problem())
    ctl("delete", "stays")


def test_apply_outlasts_the_agent_and_so_do_events(node, tmp_path):
    gate = SCRATCH / "shared" / "slow" / "go"
    slow = container(readinessProbe={"exec": {"command": ["test", "-e", "/shared/go"]}, "periodSeconds": 1})
    (tmp_path / "slow.yaml").write_text(text_of(workload("slow", "slow", slow)))
    with subprocess.Popen([BUILD / "podloopctl", "apply", "slow", "-f", tmp_path, "--timeout", "3m"]) as waiting:
        until("its pod has started", lambda: "Started" in node.podloopctl("events", "app/slow").stdout)
        until("why names the probe", lambda: "readiness" in ctl("why", "slow"), step=0.2)
        node.restart_agent(signal.SIGTERM)
        gate.touch()
        assert waiting.wait(200) == 0
    assert "Started" in ctl("events", "slow", "--since", "10m")
    ctl("delete", "slow")


def test_a_later_apply_supersedes_one_that_waits(node, tmp_path):
    absent = container(image="podloop.test/absent:1", imagePullPolicy="Never")
    (tmp_path / "first.yaml").write_text(text_of(workload("twice", "web", absent)))
    (tmp_path / "seed").write_text(text_of(job("twice", "seed", "until test -e /shared/go; do sleep 0.1; done")))
    command = [BUILD / "podloopctl", "apply", "twice", "-f", tmp_path / "first.yaml", "--timeout", "3m"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as first:
        assert "Releasing revision 1" in first.stdout.readline()
        said = apply("twice", workload("twice", "web", container()), flags=["-f", str(tmp_path / "seed")])
        assert "superseded" in first.communicate(timeout=200)[1] and first.returncode == 1
    assert "Job twice/seed is still" in said
    (SCRATCH / "shared" / "seed" / "go").touch()
    ctl("wait", "twice", "--for", "finished", "--timeout", "3m")
    ctl("delete", "twice")


def test_pods_and_apps_stop_and_start(node):
    app = workload("rest", "web", container())
    apply("rest", app)
    node.put(pod("rest"))
    ctl("wait", "rest", "--timeout", "90s")
    ctl("stop", "rest")
    assert not node.running("rest") and state_of("rest")["state"] == "Ready"
    assert "Stopped" in ctl("pods") and "podloopctl start rest" in ctl("why", "pod/rest")
    ctl("start", "rest")
    ctl("wait", "rest", "--timeout", "90s")

    ctl("stop", "app/rest")
    listed = ctl("pods", "-n", "rest")
    assert "Stopped" in listed and "Running" not in listed
    assert "podloopctl start app/rest" in ctl("start", "-n", "rest", listed.splitlines()[1].split()[0], code=1)
    assert "podloopctl start app/rest" in apply("rest", app, code=1)
    ctl("start", "app/rest")
    ctl("wait", "app/rest")
    ctl("delete", "rest")


def test_a_clusters_node_runs_on_and_says_that_it_takes_no_app(fresh_node):
    (APPS / "shop").mkdir(parents=True)
    (APPS / "shop" / "web.yaml").write_text(text_of(workload("shop", "web", container())))
    (SCRATCH / "kubeconfig").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
    }))
    fresh_node.start_agent(flags=[f"--apps-dir={APPS}", f"--kubeconfig={SCRATCH}/kubeconfig"])
    fresh_node.put(pod("static"))
    fresh_node.await_ready("static")
    assert len(fresh_node.pods()) == 1
    assert "apps do not run on a cluster's node" in fresh_node.log()
    assert "apps do not run on a cluster's node" in apply("shop", workload("shop", "web", container()), code=1)
