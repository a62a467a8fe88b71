"""The healthz port, the read-only port and the HTTPS port of a standalone agent."""

import base64
import contextlib
import http.client
import json
import os
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from harness import IDLE, Target, container, fast, get, pod, sh, until

READ_ONLY = "http://127.0.0.1:10255"
METRICS = ("/metrics", "/metrics/probes", "/metrics/resource", "/metrics/cadvisor", "/metrics/slis")


def healthz():
    connection = http.client.HTTPConnection("127.0.0.1", 10248, timeout=10)
    connection.request("GET", "/healthz")
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_metrics_are_well_formed_and_end_with_their_pod(node):
    node.put(pod("counted", container(readinessProbe=fast(httpGet=Target().http_get()))))
    node.await_ready("counted")
    for path in METRICS:
        text = get(READ_ONLY + path)
        check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
        assert check.returncode == 0, f"{path}: {check.stdout}{check.stderr}"
        assert path == "/metrics/slis" or 'pod="counted-node"' in text
    summary = json.loads(get(READ_ONLY + "/stats/summary"))
    assert [entry["podRef"]["name"] for entry in summary["pods"]] == ["counted-node"]
    node.remove("counted")
    until("its series are gone", lambda: not any("counted" in get(READ_ONLY + path) for path in METRICS))


def test_the_manual_lists_every_metric(node):
    manual = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
    text = "".join(get(READ_ONLY + path) for path in METRICS)
    names = [line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")]
    names = [name.replace("kube_pod_init_container_", "kube_pod_container_") for name in names]
    assert len(names) > 20
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_idle_slow_and_oversized_callers_hold_up_nobody(node):
    with contextlib.ExitStack() as callers:
        for port in (10248, 10255):
            for start in [b"", b"GET /hea", b"GET / HTTP/1.1\r\nA: " + b"b" * 40000] * 100:
                caller = callers.enter_context(socket.create_connection(("127.0.0.1", port)))
                with contextlib.suppress(ConnectionError):  # The agent may have hung up already.
                    caller.sendall(start)
        until("it is healthy", lambda: healthz() == (200, "ok"), 5)
        node.put(pod("meanwhile"))
        node.await_ready("meanwhile")
        assert len(os.listdir(f"/proc/{node.agent.pid}/fd")) < 2 * 128 + 64


def test_the_https_port_is_closed_when_nobody_could_be_let_in(node):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 10250))


def test_healthz_names_a_runtime_that_is_gone(fresh_node):
    fresh_node.start_agent()
    until("it is healthy", lambda: healthz() == (200, "ok"))
    fresh_node.containerd.kill()
    assert "runtime" in until("it fails", lambda: (reply := healthz())[0] == 500 and reply[1], 120, 0.5)
    fresh_node.start_containerd()
    until("it is healthy again", lambda: healthz() == (200, "ok"))


def test_a_client_certificate_opens_logs_and_exec(fresh_node, tmp_path):
    node, admin = fresh_node, tmp_path / "admin.pem"
    sh(f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=admin -keyout {admin} -out {admin}")
    node.start_agent({"authentication": {"webhook": {"enabled": False}, "x509": {"clientCAFile": str(admin)}}})
    node.put(pod("tools", container(script="echo hello; " + IDLE)))
    node.await_ready("tools")
    serving = Path("/var/lib/kubelet/pki/kubelet.crt")
    assert not serving.exists(), "TLS is set up before its first use"

    def connect(context):
        return context.wrap_socket(socket.create_connection(("127.0.0.1", 10250), 60), server_hostname="node")

    def ask(context, target, headers="Connection: close\r\n"):
        with connect(context) as caller:
            caller.sendall(f"GET {target} HTTP/1.1\r\nHost: node\r\n{headers}\r\n".encode())
            return caller.makefile("rb").read()

    assert ask(ssl._create_unverified_context(), "/pods").startswith(b"HTTP/1.1 401")
    assert serving.with_suffix(".key").stat().st_mode & 0o777 == 0o600
    trusting = ssl.create_default_context(cafile=serving)
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT
    trusting.load_cert_chain(admin)
    until("the log is served", lambda: b"hello\n" in ask(trusting, "/containerLogs/default/tools-node/app"))
    assert b'"name":"tools-node"' in ask(trusting, "/runningpods/")
    assert b'"staticPodPath"' in ask(trusting, "/configz")

    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nOrigin: http://node\r\nSec-WebSocket-Version: 13\r\n"
    upgrade += f"Sec-WebSocket-Key: {base64.b64encode(bytes(16)).decode()}\r\n"
    upgrade += "Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n"
    reply = ask(trusting, "/exec/default/tools-node/app?output=1&command=echo&command=two+words", upgrade)
    assert reply.startswith(b"HTTP/1.1 101") and b"\x01two words\n" in reply
