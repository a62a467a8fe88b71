"""Releases, reverts and their evidence on real containers."""

from harness import IDLE, SERVE, container, images, is_ready, lines, pod, shared, stays, until

# Long enough for the bad revision to start on a busy machine.
REVERT = {"annotations": {"podloop.io/revert-after": "15s"}}


def note(word):
    return f"echo {word} >> /shared/out; "


def test_an_edit_waits_for_its_image_and_its_host_path(node):
    node.put(pod("staged", container(script=note("old") + IDLE)))
    node.await_ready("staged")
    before = node.running("staged")
    data = shared("staged") / "data"
    app = container(script=note("new") + IDLE, image="e2e.test/later:2", imagePullPolicy="Never")
    app["volumeMounts"].append({"name": "data", "mountPath": "/data"})
    node.put(pod("staged", app, volumes=[{"name": "data", "hostPath": {"path": str(data), "type": "Directory"}}]))
    until("why names the image", lambda: "e2e.test/later:2" in node.podloopctl("why", "staged").stdout)
    images.load(["e2e.test/later:2"], ["sh"])
    until("why names the path", lambda: str(data) in node.podloopctl("why", "staged").stdout)
    assert node.running("staged") == before
    data.mkdir()
    until("the edit runs", lambda: lines("staged") == ["old", "new"])


def test_rollback_runs_the_last_ready_revision_with_the_image_that_it_had(node):
    def release(word):
        app = container(script=note(word + "-$(id -u)") + IDLE, image="e2e.test/moving:1", imagePullPolicy="Never")
        node.put(pod("rolled", app))
        assert node.podloopctl("wait", "rolled", "--for", "ready", "--timeout", "90s").returncode == 0
        until(f"{word} has run", lambda: lines("rolled")[-1].startswith(word))

    images.load(["e2e.test/moving:1"], ["sh"])
    shared("rolled").joinpath("out").touch()
    shared("rolled").joinpath("out").chmod(0o666)
    release("one")
    images.load(["e2e.test/moving:1"], ["sh"], user="405")
    release("two")
    assert node.podloopctl("rollback", "rolled").returncode == 0
    until("the first revision is back", lambda: lines("rolled") == ["one-0", "two-405", "one-0"])
    release("three")


def test_a_config_change_restarts_a_pod_that_asks_even_if_the_agent_was_down(node):
    def put_rate(rate):
        node.put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "tax"}, "data": {"RATE": rate}})

    put_rate("1")
    app = container(script=note("$RATE") + IDLE, envFrom=[{"configMapRef": {"name": "tax"}}])
    node.put(pod("taxed", app, meta={"annotations": {"podloop.io/restart-on-config-change": "true"}}))
    until("it starts", lambda: lines("taxed") == ["1"])
    put_rate("2")
    until("it restarts", lambda: lines("taxed") == ["1", "2"])
    node.await_ready("taxed")
    node.stop_agent()
    put_rate("3")
    node.start_agent_again()
    until("it restarts again", lambda: lines("taxed") == ["1", "2", "3"])


def test_a_release_without_probes_that_crashes_is_reverted(node):
    node.put(pod("bare", container(script=note("good") + IDLE), meta=REVERT))
    node.await_ready("bare")
    node.put(pod("bare", container(script="sleep 0.5; exit 1"), meta=REVERT))
    until("the good revision is back", lambda: lines("bare") == ["good", "good"])


def test_trial_revert_and_evidence_outlast_power_cuts(fresh_node):
    def release(script):
        node.put(pod("till", container(script=script, readinessProbe={"tcpSocket": {"port": 80}}), meta=REVERT))

    def cut_power():
        node.power_cut()
        node.start_agent_again()

    node = fresh_node
    node.start_agent()
    release(note("good") + SERVE)
    node.await_ready("till")
    release("echo the drawer is stuck; " + note("bad") + "exit 1")
    until("the bad revision runs", lambda: "bad" in lines("till"))
    cut_power()
    until("it is reverted", lambda: lines("till").count("good") == 2 and is_ready(node.pod("till")))
    seen = lines("till")
    cut_power()
    until("the good revision runs again", lambda: is_ready(node.pod("till")) and lines("till") == [*seen, "good"])
    stays("the bad one is not tried again", lambda: lines("till") == [*seen, "good"], 1)
    until("why has the evidence", lambda: "the drawer is stuck" in node.podloopctl("why", "till").stdout)


def test_pods_reach_each_other_by_name(fresh_node):
    node = fresh_node
    node.start_agent(flags=["--local-pod-names"])
    node.put(pod("client", container(script="while sleep 0.3; do timeout 2 wget -qO /shared/out http://db/; done")))
    for version in ("one", "two"):
        node.put(pod("db", container(script=f"echo {version} > /shared/index.html; " + SERVE)))
        until(f"the client reaches db {version}", lambda: lines("client") == [version])
    assert node.container("client")["restartCount"] == 0
