"""What the real runtime and real programs repeat of a pod's secrets, and what only the runtime knows of them."""

import json

from harness import container, fast, is_ready, lines, pod, shared, stays, until

ENV = [{"name": "PW", "valueFrom": {"secretKeyRef": {"name": "db", "key": "pw"}}}, {"name": "KEY", "value": "hush-env"}]


def secret(**data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data}


def test_no_message_shows_a_secret(node):
    node.put(secret(pw='hush"quoted\\', file="hush-file"))
    talk = {"command": ["sh", "-c", "echo denied $PW $KEY `cat /keys/file` hush-command; exit 1"]}
    mounted = {"env": ENV, "mounts": [{"name": "keys", "mountPath": "/keys"}]}
    volumes = [{"name": "keys", "secret": {"secretName": "db"}}]
    containers = {
        "typo": container(command=["mysql -p$(PW)"], **mounted),
        "probe": container(readinessProbe=fast(exec=talk), **mounted),
        "hook": container(lifecycle={"postStart": {"exec": talk}}, **mounted),
        "nohook": container(lifecycle={"postStart": {"exec": {"command": ["tell hush-command"]}}}, **mounted),
        "words": container(script="echo denied $PW $KEY; exit 1", terminationMessagePolicy="FallbackToLogsOnError",
                           **mounted),
    }
    for name, app in containers.items():
        node.put(pod(name, app, volumes=volumes, restartPolicy="Never", terminationGracePeriodSeconds=1))
    for name in containers.keys() - {"probe"}:
        node.await_phase(name, "Failed")
    until("the probe speaks", lambda: "denied $(PW) $(KEY) <hidden>" in node.podloopctl("events", "probe").stdout)
    assert '"mysql …": executable file not found' in node.log()
    events = node.podloopctl("events").stdout
    node.restart_agent()
    node.await_phase("typo", "Failed")
    statuses = json.dumps([found["status"] for found in node.pods().values()])
    assert "denied $(PW) $(KEY)" in statuses
    assert "hush" not in events + statuses + node.log()


def test_an_exec_probe_keeps_the_value_that_its_container_got(node):
    node.put(secret(pw="first"))
    probe = fast(exec={"command": ["sh", "-c", "echo '$(PW) $(DB_pw)' >> /shared/out"]})
    imported = [{"prefix": "DB_", "secretRef": {"name": "db"}}]
    node.put(pod("asker", container(env=ENV, envFrom=imported, readinessProbe=probe)))
    node.await_ready("asker")
    node.put(secret(pw="second"))
    node.restart_agent()
    before = len(lines("asker"))
    until("it is probed again", lambda: len(lines("asker")) > before + 1)
    assert set(lines("asker")) == {"first first"}


def test_a_liveness_probe_that_cannot_run_makes_its_pod_unready(node):
    node.put(pod("blind", container(livenessProbe=fast(exec={"command": ["/shared/check"]}))))
    until("it is found out", lambda: "impossible to run" in node.podloopctl("why", "blind").stdout)
    until("it is not ready", lambda: not is_ready(node.pod("blind")))
    stays("it stays so", lambda: not is_ready(node.pod("blind")), 2)
    draft = shared("blind") / "draft"
    draft.write_text("#!/bin/sh\n")
    draft.chmod(0o755)
    draft.rename(shared("blind") / "check")
    node.await_ready("blind")
    assert node.container("blind")["restartCount"] == 0
