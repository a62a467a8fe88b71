"""Probes against real containers."""

import resource
import time
from pathlib import Path

import pytest
from harness import IDLE, SERVE, Target, container, fast, file_exists, get, is_ready, pod, shared, stays, until

OPENS = "until test -e /shared/ok; do sleep 0.1; done; "


def runs(name, result):
    """How many probe runs of a pod have had that result."""
    series = get("http://127.0.0.1:10255/metrics/probes").splitlines()
    return sum(float(line.split()[-1]) for line in series if f'pod="{name}-node"' in line and f'"{result}"' in line)


@pytest.mark.parametrize(
    ("name", "script", "handler"),
    [
        ("http", SERVE, {"httpGet": {"path": "/ok", "port": "web"}}),
        ("tcp", OPENS + "httpd -f & while test -e /shared/ok; do sleep 0.1; done; kill $!; " + IDLE,
         {"tcpSocket": {"port": 80}}),
        ("exec", IDLE, {"exec": {"command": ["test", "-e", "$(FLAG)"]}}),
    ],
    ids=["http", "tcp", "exec"],
)
def test_readiness_follows_the_app_and_restarts_nothing(node, name, script, handler):
    fields = {"ports": [{"name": "web", "containerPort": 80}], "env": [{"name": "FLAG", "value": "/shared/ok"}]}
    node.put(pod(name, container(script=script, readinessProbe=fast(**handler), **fields)))
    until("a probe fails", lambda: runs(name, "failed"))
    assert not is_ready(node.pod(name))
    (shared(name) / "ok").touch()
    node.await_ready(name)
    (shared(name) / "ok").unlink()
    until("it is not ready", lambda: not is_ready(node.pod(name)))
    assert node.container(name)["restartCount"] == 0


def test_https_takes_any_certificate(node):
    node.put(pod("tls", container(readinessProbe=fast(httpGet=Target(tls=True).http_get(scheme="HTTPS")))))
    node.await_ready("tls")


def test_a_long_period_does_not_delay_the_first_success(node):
    target = Target()
    target.answer = lambda path: (200 if len(target.requests) > 5 else 503, {})
    probe = fast(httpGet=target.http_get(), periodSeconds=3600)
    node.put(pod("eager", container(startupProbe=probe, readinessProbe=probe)))
    node.await_ready("eager")
    stays("the period holds from then on", lambda: len(target.requests) == 7, 2)
    assert runs("eager", "failed") == 0


def test_startup_holds_back_liveness_which_then_restarts_one_container(node):
    target = Target()
    startup = fast(exec=file_exists("booted"), failureThreshold=600)
    liveness = fast(httpGet=target.http_get())
    node.put(pod("sick", container(startupProbe=startup, livenessProbe=liveness), container("bystander")))
    until("startup fails twice", lambda: runs("sick", "failed") >= 2)
    assert not target.requests
    target.answer = lambda path: (500 if len(target.requests) == 2 else 200, {})
    (shared("sick") / "booted").touch()
    until("it runs again", lambda: (app := node.container("sick"))["restartCount"] == 1 and app["ready"])
    assert node.container("sick", "bystander")["restartCount"] == 0


def test_an_exec_whose_child_hangs_fails(node):
    probe = fast(exec={"command": ["sh", "-c", "sleep 9999; true"]}, timeoutSeconds=2)
    node.put(pod("wedged", container(livenessProbe=probe)))
    until("it is restarted", lambda: node.container("wedged")["restartCount"] >= 1)


def test_many_probes_leave_no_sockets(node):
    target = Target()
    probes = {"readinessProbe": fast(httpGet=target.http_get())}
    probes["livenessProbe"] = fast(tcpSocket=target.http_get())
    node.put(pod("busy", *(container(f"c{index}", **probes) for index in range(4))))
    until("sixty probes have run", lambda: runs("busy", "successful") >= 60)

    def sockets():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return [row for row in rows if row[2].endswith(f":{target.port:04X}")]

    # TIME_WAIT would last for a minute.
    until("only those in use are left", lambda: len(sockets()) <= 8, 10)


def test_running_out_of_descriptors_fails_no_probe(fresh_node):
    node = fresh_node
    node.start_agent()
    probe = fast(httpGet=Target().http_get())
    node.put(pod("innocent", container(livenessProbe=probe, readinessProbe=probe)))
    node.await_ready("innocent")
    limits = resource.prlimit(node.agent.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.agent.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    time.sleep(4)
    resource.prlimit(node.agent.pid, resource.RLIMIT_NOFILE, limits)
    assert runs("innocent", "unknown") > 0
    assert runs("innocent", "failed") == 0
    assert is_ready(node.pod("innocent")) and node.container("innocent")["restartCount"] == 0
