"""The pod fields of Kubernetes 1.34 and later that need a real process to show."""

import signal

from harness import IDLE, container, lines, pod, report, sh, shared, until


def on_exit(action, *codes):
    rule = {"action": action, "exitCodes": {"operator": "In", "values": list(codes)}}
    return {"restartPolicy": "Never", "restartPolicyRules": [rule]}


def test_variables_come_from_a_file_that_an_init_container_wrote(node):
    def from_file(name, **more):
        return {"name": name, "valueFrom": {"fileKeyRef": {"volumeName": "env", "path": "app.env", "key": name} | more}}

    mount = {"name": "env", "mountPath": "/env"}
    writer = container("writer", """printf "# made\\nTILL='no. 7'\\n" > /env/app.env""", [mount])
    app = container(script=report("echo $TILL", "echo ${ABSENT-unset}", "hostname"),
                    env=[from_file("TILL"), from_file("ABSENT", optional=True)])
    manifest = pod("filed", app, initContainers=[writer], volumes=[{"name": "env", "emptyDir": {}}],
                   hostnameOverride="till.example.test")
    assert node.output(manifest) == ["no. 7", "unset", "till.example.test"]


def test_a_container_gets_its_own_stop_signal_and_no_other(node):
    script = ("trap 'echo TERM >> /shared/out' TERM; trap 'echo USR1 >> /shared/out; sleep 1; exit 0' USR1; "
              "echo up > /shared/out; while :; do sleep 3600 & wait; done")
    node.put(pod("signalled", container(script=script, lifecycle={"stopSignal": "SIGUSR1"}), os={"name": "linux"}))
    until("it has set its traps", lambda: lines("signalled") == ["up"])
    node.remove("signalled")
    until("it has gone", lambda: not node.runtime_ids("signalled"))
    assert lines("signalled") == ["up", "USR1"]


def test_a_rule_restarts_a_job_only_for_its_exit_codes(node):
    script = "echo run >> /shared/out; [ $(wc -l < /shared/out) = 1 ] && exit 42; exit 3"
    node.put(pod("ruled", container(script=script, **on_exit("Restart", 42)), restartPolicy="Never"))
    node.await_phase("ruled", "Failed")
    assert lines("ruled") == ["run", "run"]
    assert node.container("ruled")["state"]["terminated"]["exitCode"] == 3


def test_a_rule_restarts_every_container_in_the_same_sandbox(node):
    script = "until [ -e /shared/fail ]; do sleep 0.1; done; rm /shared/fail; exit 88"
    watcher = container("watcher", script, **on_exit("RestartAllContainers", 88))
    app = container(script="echo app >> /shared/out; " + IDLE)
    first = container("first", "echo init >> /shared/out")
    node.put(pod("again", app, watcher, initContainers=[first], restartPolicy="Never"))
    address = node.await_ready("again")["status"]["podIP"]
    until("the app has begun", lambda: lines("again") == ["init", "app"])

    (shared("again") / "fail").touch()
    until("all run again", lambda: lines("again") == ["init", "app"] * 2)
    node.await_ready("again")
    node.restart_agent(signal.SIGKILL)
    assert node.await_ready("again")["status"]["podIP"] == address
    assert lines("again") == ["init", "app"] * 2


def test_a_user_namespace_is_real_or_the_pod_does_not_start(node):
    manifest = pod("mapped", container(script=report("cat /proc/self/uid_map")), hostUsers=False)
    if sh("containerd --version").split()[2].lstrip("v").startswith("1."):
        node.put(manifest)
        until("it says why", lambda: "user namespaces" in node.podloopctl("why", "mapped").stdout, step=0.3)
        assert not node.runtime_ids("mapped")
    else:
        inside, outside, count = map(int, node.output(manifest)[0].split())
        assert (inside, count) == (0, 65536) and outside >= 65536
