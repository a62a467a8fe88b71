"""Services and local names, on real pods and the real kernel."""

import contextlib
import ctypes
import json
import re
import signal
import socket
from pathlib import Path

import pytest
from harness import (
    IDLE, NODE_IP, Machine, container, fast, get, is_ready, lines, pod, report, sh, shared, stays, until,
)
from throwaway.machine import SCRATCH

# Answers with its host name, and at /cgi-bin/peer with its caller's address. It quits at once on SIGTERM.
WEB = (
    "mkdir -p /tmp/www/cgi-bin; hostname > /tmp/www/index.html; "
    "printf '#!/bin/sh\\necho; echo $REMOTE_ADDR\\n' > /tmp/www/cgi-bin/peer; chmod +x /tmp/www/cgi-bin/peer; "
    "httpd -p 0.0.0.0:8080 -h /tmp/www; " + IDLE
)
IS_WELL = fast(exec={"command": ["sh", "-c", "test ! -e /shared/sick-$(hostname) && wget -qO- 127.0.0.1:8080"]})
BRIDGE_FILTER = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")


def service(name, port=None, **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": "http"} | (port or {})]} | spec
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "shop"}, "spec": spec}


def servers(name, replicas, kind="Deployment", version="1", **spec):
    app = container(script=WEB, ports=[{"name": "http", "containerPort": 8080}], readinessProbe=IS_WELL)
    app["env"] = [{"name": "VERSION", "value": version}]
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, app)["spec"]}
    spec |= {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec}


def apply(node, *objects, timeout="100s"):
    (SCRATCH / "app.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    return node.podloopctl("apply", "shop", "-f", str(SCRATCH / "app.yaml"), "--timeout", timeout)


def release(node, *objects):
    done = apply(node, *objects)
    assert done.returncode == 0, done.stdout + done.stderr


def pods_of(node, name):
    return {key: each for key, each in node.pods().items() if each["metadata"].get("labels", {}).get("app") == name}


def run_in(node, name, script):
    done = node.podloopctl("exec", "-n", "shop", name, "--", "sh", "-c", script)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split()


def answers(url, count=30):
    return {get(url).strip() for _ in range(count)}


def drained(listener):
    count = 0
    with contextlib.suppress(BlockingIOError):
        while listener.recv(10):
            count += 1
    return count


@contextlib.contextmanager
def network_of(pid):
    def enter(namespace):
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0

    with open("/proc/thread-self/ns/net") as own, open(f"/proc/{pid}/ns/net") as other:
        enter(other)
        try:
            yield
        finally:
            enter(own)


@pytest.fixture
def site(fresh_node):
    fresh_node.start_agent(flags=["--apps-dir=/etc/podloop/apps"])
    return fresh_node


def test_every_name_leads_to_its_pods(site):
    db = servers("db", 2, "StatefulSet", serviceName="db")
    release(site, servers("web", 1), service("web"), db, service("db", clusterIP="None"))
    (web,) = pods_of(site, "web")
    names = "web web.shop web.shop.svc web.shop.svc.cluster.local $WEB_SERVICE_HOST db-0.db:8080 db-1.db.shop.svc:8080"
    assert run_in(site, "db-1", f"for n in {names}; do wget -qO- $n; done") == [web] * 5 + ["db-0", "db-1"]
    outsider = container(script=report("wget -qO- web.shop", "grep -cE '\\sweb\\s*$' /etc/hosts"))
    assert site.output(pod("outsider", outsider, hostNetwork=True)) == [web, "0"]
    checks = json.loads(site.podloopctl("doctor", "-o", "json").stdout)["items"]
    assert [check["result"] for check in checks if check["name"] == "services"] == ["ok"]


def test_doctors_route_lets_a_machine_with_no_default_route_call_a_service(site):
    release(site, servers("web", 1), service("web", clusterIP="10.96.0.10"))
    sh("ip route del default")
    assert "no default route" in site.podloopctl("doctor").stdout
    sh("ip route add 10.96.0.0/16 dev lo")
    assert answers("http://10.96.0.10/", 1) == set(pods_of(site, "web"))


def test_pods_reach_themselves_and_their_neighbours_with_and_without_br_netfilter(site):
    release(site, servers("web", 1), service("web"), servers("api", 1))
    (web,), ((api, about),) = pods_of(site, "web"), pods_of(site, "api").items()
    for filters in ("1", "0") if BRIDGE_FILTER.exists() else ("0",):
        if BRIDGE_FILTER.exists():
            BRIDGE_FILTER.write_text(filters)  # Each network namespace has its own.
        assert run_in(site, web, "timeout 20 wget -qO- web") == [web]
        peer = about["status"]["podIP"] if filters == "1" else "10.88.0.1"
        assert run_in(site, api, "timeout 20 wget -qO- web/cgi-bin/peer") == [peer]
        assert "refused" in run_in(site, api, "timeout 20 wget -qO- web:81 2>&1 || true")


def test_traffic_follows_readiness_and_outlasts_the_agent_and_a_firewall_reload(site):
    sh("nft add table inet bystander")
    release(site, servers("web", 2), service("web", {"nodePort": 30080}, type="NodePort"))
    url = f"http://{NODE_IP}:30080/"
    first, second = pods_of(site, "web")
    until("both answer", lambda: answers(url) == {first, second})
    (shared("web") / f"sick-{first}").touch()
    until("only the other answers", lambda: answers(url) == {second})
    site.stop_agent(signal.SIGKILL)
    assert answers(url) == {second}
    site.start_agent_again()
    stays("it answers through the restart", lambda: answers(url, 3) == {second}, 3, step=0.01)
    assert "bystander" in sh("nft list tables")
    for damage in ("flush ruleset", "flush chain ip podloop machine"):
        sh(f"nft {damage}")
        until("the rules are back", lambda: answers(url) == {second})
    (shared("web") / f"sick-{second}").touch()
    until("none is left in the rules", lambda: "dnat to" not in sh("nft list table ip podloop"))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((NODE_IP, 30080), 20)
    assert site.podloopctl("delete", "shop").returncode == 0
    until("the table is gone", lambda: "podloop" not in sh("nft list tables"))


def test_a_service_with_no_pod_refuses_though_no_other_table_tracks_connections(site):
    sh("nft flush ruleset")
    release(site, service("web", clusterIP="10.96.0.10"))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("10.96.0.10", 80), 20)


def test_changes_leave_the_same_rules_as_a_fresh_table(site):
    def chains():
        return dict(re.findall(r"chain (\w+) {(.*?)\n\t}", sh("nft list table ip podloop"), re.S))

    fronts = [service(name, selector={"app": "web"}, type="NodePort") for name in ("a", "b", "c")]
    release(site, servers("web", 1), *fronts)
    release(site, servers("web", 2), service("web", sessionAffinity="ClientIP"), *fronts)
    release(site, servers("web", 2), fronts[1])
    until("one Service is left", lambda: "port1" not in sh("nft list table ip podloop"))
    changed = chains()
    assert "podloop_service_rule_restorations_total 0" in get("http://127.0.0.1:10255/metrics")
    sh("nft delete table ip podloop")
    until("the table is back", lambda: "podloop" in sh("nft list tables"))
    assert chains() == changed


def test_a_rollout_loses_no_request_though_the_server_quits_at_once(site):
    front = service("web", clusterIP="10.96.0.10")
    release(site, servers("web", 1), front)
    calls = "while sleep 0.02; do timeout 20 wget -qO- 10.96.0.10 || echo LOST; done >> /shared/out"
    site.put(pod("caller", container(script=calls), terminationGracePeriodSeconds=1))
    until("it is answered", lambda: lines("caller"))
    release(site, servers("web", 1, version="2"), front)
    until("the old pod is gone", lambda: len(pods_of(site, "web")) == 1)
    until("the new one answers", lambda: lines("caller")[-1] in pods_of(site, "web"))
    assert "LOST" not in lines("caller")


def test_a_load_balancer_serves_other_machines_and_takes_no_port_that_is_in_use(site):
    def front(port):
        ranges = ["10.99.0.2/32"]
        return service("web", {"port": port}, type="LoadBalancer", loadBalancerSourceRanges=ranges,
                       sessionAffinity="ClientIP")

    with socket.create_server(("", 2222)):
        refused = apply(site, servers("web", 3), front(2222), timeout="5s")
    assert refused.returncode == 1 and "port 2222" in refused.stdout + refused.stderr
    release(site, servers("web", 3), front(80))
    with contextlib.closing(Machine("outside", "10.78.0.1")) as outside:
        site.enter()
        sh(f"ip link add wan type veth peer name lan netns {outside.network_namespace}")
        sh("ip addr add 10.99.0.1/24 dev wan; ip link set wan up")
        with outside.visited():
            sh("ip addr add 10.99.0.2/24 dev lan; ip addr add 10.99.0.3/24 dev lan; ip link set lan up")
            assert get("http://10.99.0.1/cgi-bin/peer").strip() == "10.99.0.2"
            (chosen,) = answers("http://10.99.0.1/")
            with pytest.raises(TimeoutError):
                socket.create_connection(("10.99.0.1", 80), 1, ("10.99.0.3", 0))
        other = next(name for name in pods_of(site, "web") if name != chosen)
        (shared("web") / f"sick-{other}").touch()
        until("the rules change", lambda: sh("nft list table ip podloop").count('comment "pod') == 2)
        with outside.visited():
            assert answers("http://10.99.0.1/") == {chosen}
    site.enter()


def test_a_udp_flow_finds_a_new_service_and_leaves_a_pod_that_is_not_ready(site):
    def bound_in(name):
        """A socket in the pod's network, since busybox has no UDP server."""
        pid = site.pid(name)
        with network_of(pid):
            listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind(("", 5353))
        listener.setblocking(False)
        return listener

    def receivers():
        with contextlib.suppress(ConnectionRefusedError):
            client.sendto(b"?", ("10.96.0.53", 53))
        return [name for name, listener in listeners.items() if drained(listener)]

    release(site, servers("dns", 2))
    listeners = {name: bound_in(name) for name in pods_of(site, "dns")}
    client = socket.socket(type=socket.SOCK_DGRAM)
    release(site, servers("dns", 2), service("dns"))  # With a table, the kernel tracks flows.
    assert not receivers()
    udp = service("udp", {"port": 53, "targetPort": 5353, "protocol": "UDP"}, clusterIP="10.96.0.53",
                  selector={"app": "dns"})
    release(site, servers("dns", 2), service("dns"), udp)
    (first,) = until("the flow reaches a pod", receivers)
    (shared("dns") / f"sick-{first}").touch()
    until("it reaches the other", lambda: set(receivers()) - {first})
    assert not is_ready(site.pod(first))


def test_a_caller_that_looked_a_local_name_up_once_survives_a_release(fresh_node):
    node = fresh_node
    node.start_agent(flags=["--local-pod-names"])

    once = "address=$(awk '$2 == \"db\" {print $1}' /etc/hosts); "

    def db(version):
        script = once + f"echo {version} > /shared/index.html; httpd -p $address:80 -h /shared; " + IDLE
        return pod("db", container(script=script, readinessProbe=fast(exec={"command": ["false"]})))

    node.put(db("one"))
    until("db runs", lambda: node.running("db"))
    calls = "while sleep 0.2; do timeout 2 wget -qO /shared/out $address; done"
    node.put(pod("client", container(script=once + calls)))
    until("the client reaches db", lambda: lines("client") == ["one"])
    node.put(db("two"))
    until("it reaches the next release", lambda: lines("client") == ["two"])
    assert node.container("client")["restartCount"] == 0

    node.stop_agent()
    node.start_agent()
    until("the table goes with the flag", lambda: "podloop" not in sh("nft list tables"))
