"""The parts of a PodSpec whose effect is the kernel's or the runtime's."""

import gzip
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (
    NODE_IP, SERVE, Target, container, fast, file_exists, get, images, lines, pod, report, sh, shared, until,
)


def at(name, **fields):
    return {"name": name, "mountPath": f"/{name}"} | fields


def noting(name):
    return (f"trap 'sleep 0.3; echo stop-{name} >> /shared/out; exit 0' TERM; echo start-{name} >> /shared/out; "
            f"touch /shared/{name}; while :; do sleep 3600 & wait; done")


def cgroup_limits(path):
    """The memory limit and the CPU quota, on either cgroup version."""
    v2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    files = [f"{path}/memory.max", f"{path}/cpu.max"] if v2 else [
        f"memory{path}/memory.limit_in_bytes", f"cpu{path}/cpu.cfs_quota_us"]
    return [int(Path("/sys/fs/cgroup", file.lstrip("/")).read_text().split()[0]) for file in files]


# Order


def test_init_containers_and_sidecars_keep_their_order_in_every_sandbox(node):
    def sidecar(name):
        started = fast(exec=file_exists(name), failureThreshold=60)
        return container(name, "sleep 0.3; " + noting(name), restartPolicy="Always", startupProbe=started)

    first = container("first", "rm -f /shared/a /shared/b; echo init >> /shared/out")
    node.put(pod("ordered", container(script=noting("app")), initContainers=[first, sidecar("a"), sidecar("b")]))
    starts = ["init", "start-a", "start-b", "start-app"]
    until("the app starts", lambda: "start-app" in lines("ordered"))
    node.await_ready("ordered")
    assert lines("ordered") == starts

    (sandbox,) = node.running("ordered") - {node.container_id("ordered", name) for name in ("a", "b", "app")}
    os.kill(node.tasks()[sandbox], signal.SIGKILL)
    until("the app starts again", lambda: lines("ordered").count("start-app") == 2)
    assert lines("ordered")[-4:] == starts
    node.await_ready("ordered")
    (shared("ordered") / "out").unlink()
    node.remove("ordered")
    until("all have stopped", lambda: len(lines("ordered")) == 3)
    assert lines("ordered") == ["stop-app", "stop-b", "stop-a"]


def test_pods_that_end(node):
    node.put(pod("bad-init", container(script="touch /shared/ran"), restartPolicy="Never",
                 initContainers=[container("first", "exit 2")]))
    node.put(pod("batch", container(script="true"), restartPolicy="Never",
                 initContainers=[container("side", restartPolicy="Always")]))
    node.put(pod("late", activeDeadlineSeconds=2))
    node.await_phase("bad-init", "Failed")
    node.await_phase("batch", "Succeeded")
    assert node.await_phase("late", "Failed")["status"]["reason"] == "DeadlineExceeded"
    until("nothing of them runs", lambda: not node.running("batch") and not node.running("late"))
    assert not (shared("bad-init") / "ran").exists()


def test_hooks_run_around_the_process(node):
    target = Target()
    note = {"exec": {"command": ["sh", "-c", "sleep 0.5; echo hook >> /shared/out"]}}
    app = container(script=noting("app"), lifecycle={"postStart": {"httpGet": target.http_get()}, "preStop": note})
    node.put(pod("hooked", app))
    node.put(pod("bad-hook", container(lifecycle={"postStart": {"exec": {"command": ["false"]}}})))
    node.await_ready("hooked")
    assert len(target.requests) == 1
    until("it has started", lambda: lines("hooked"))
    node.remove("hooked")
    until("it stops", lambda: "stop-app" in lines("hooked"))
    assert lines("hooked") == ["start-app", "hook", "stop-app"]
    until("a failed postStart restarts its container", lambda: node.container("bad-hook")["restartCount"] >= 1)


# Environment


def test_the_process_gets_its_environment_folder_and_terminal(node):
    env = [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
           {"name": "URL", "value": "http://$(IP)/$$(IP)"}]
    script = "terminal=$(tty); " + report("echo $URL", "echo $terminal", "pwd")
    seen = node.output(pod("env", container(script=script, env=env, workingDir="/www", stdin=True, tty=True)))
    assert seen == [f"http://{node.await_ready('env')['status']['podIP']}/$(IP)", "/dev/pts/0", "/www"]


def test_the_termination_message_falls_back_to_the_log(node):
    app = container(script="seq 100; exit 1", terminationMessagePolicy="FallbackToLogsOnError")
    node.put(pod("last-words", app, restartPolicy="Never"))
    node.await_phase("last-words", "Failed")
    assert node.container("last-words")["state"]["terminated"]["message"].split() == [str(n) for n in range(21, 101)]


# Volumes


def test_empty_dirs_are_shared_sized_and_outlast_a_container(node):
    volumes = [{"name": "disk", "emptyDir": {}}, {"name": "ram", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}]
    mounts = [at("disk"), at("ram")]
    script = "test -e /ram/f || { echo again > /ram/f; exit 1; }; " + report(
        "cat /disk/f /ram/f", "stat -c '%a %g' /disk /disk/f", "head -c 2000000 /dev/zero 2>&- > /ram/big || echo full")
    manifest = pod("dirs", container(script=script, mounts=mounts), volumes=volumes,
                   initContainers=[container("seed", "echo seeded > /disk/f", mounts)],
                   securityContext={"runAsUser": 1000, "fsGroup": 2000})
    assert node.output(manifest) == ["seeded", "again", "2777 2000", "644 2000", "full"]


def test_volumes_of_files_are_read_only_and_follow_their_source(node):
    def put_settings(value):
        node.put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"mode": value}})

    put_settings("slow")
    node.put({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"key": "hush"}})
    name = {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}
    volumes = [
        {"name": "conf", "configMap": {"name": "settings"}},
        {"name": "all", "projected": {"sources": [{"secret": {"name": "keys"}}, {"downwardAPI": {"items": [name]}}]}},
    ]
    mounts = [at("conf"), at("all", mountPath="/conf/all"), at("conf", mountPath="/pinned", subPath="mode")]
    script = report("cd /conf", "cat mode all/key all/name; echo", "stat -fc %T all", "touch x 2>&- || echo read-only")
    has_noswap = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [6, 4]
    assert node.output(pod("files", container(script=script, mounts=mounts), volumes=volumes)) == [
        "slowhushfiles-node", "tmpfs" if has_noswap else "ramfs", "read-only"]
    node.await_ready("files")
    inside = Path(f"/proc/{node.pid('files')}/root")
    put_settings("quick")
    until("the volume follows", lambda: (inside / "conf/mode").read_text() == "quick")
    assert [(inside / path).read_text() for path in ("pinned", "conf/all/key")] == ["slow", "hush"]


def test_sub_paths_stay_inside_their_volume(node):
    env = [{"name": "WHO", "value": "me"}]
    mounts = [at("shared", mountPath="/mine", subPathExpr="users/$(WHO)"),
              at("shared", mountPath="/view", subPath="users", readOnly=True)]
    script = report("echo own > /mine/f", "cat /view/me/f", "touch /view/x 2>&- || echo read-only")
    assert node.output(pod("parts", container(script=script, mounts=mounts, env=env))) == ["own", "read-only"]
    uid = node.pod("parts")["metadata"]["uid"]
    node.remove("parts")
    until("its folder is gone", lambda: not Path("/var/lib/kubelet/pods", uid).exists())
    assert lines("parts", "users/me/f") == ["own"]

    (shared("escape") / "link").symlink_to(shared("parts"))
    node.put(pod("escape", container(mounts=[at("shared", mountPath="/x", subPath="link")])))
    waiting = node.await_waiting("escape", "CreateContainerConfigError")["state"]["waiting"]
    assert "leads out of the volume" in waiting["message"]


def test_a_pod_waits_for_its_host_path(node):
    path = shared("patient") / "later"
    volumes = [{"name": "data", "hostPath": {"path": str(path), "type": "Directory"}}]
    node.put(pod("patient", container(mounts=[at("data")]), volumes=volumes))
    until("its status names the path", lambda: str(path) in json.dumps(node.pod("patient")["status"]))
    assert not node.runtime_ids("patient")
    path.mkdir()
    node.await_ready("patient")


def test_mounts_propagate_as_asked(node):
    disk = Path("/var/lib/propagated")
    for name in ("from-node", "from-pod"):
        (disk / name).mkdir(parents=True)
    mounts = [at("disk", mountPath=f"/{mode}", mountPropagation=mode)
              for mode in ("None", "HostToContainer", "Bidirectional")]
    script = report("mount -t tmpfs none /Bidirectional/from-pod && echo mounted")
    app = container(script=script, mounts=mounts, securityContext={"privileged": True})
    volumes = [{"name": "disk", "hostPath": {"path": str(disk)}}]
    assert node.output(pod("spread", app, volumes=volumes)) == ["mounted"]
    assert (disk / "from-pod").is_mount()
    sh(f"mount -t tmpfs none {disk}/from-node")
    node.await_ready("spread")
    inside = Path(f"/proc/{node.pid('spread')}/mounts").read_text()
    assert [f" /{mode}/from-node " in inside for mode in ("None", "HostToContainer")] == [False, True]


# Security


def test_a_locked_down_process(node):
    script = report("id -u; id -g; id -G | xargs -n1 | sort -nu | xargs",
                    "awk '/^(CapBnd|NoNewPrivs|Seccomp):/ {print $2}' /proc/self/status",
                    "touch /tmp/x 2>&- || echo read-only", "cat /proc/sys/net/ipv4/ip_unprivileged_port_start",
                    "grep -c ' /proc/sys ' /proc/mounts", "ls /sys/firmware")
    own = {"runAsUser": 1001, "readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False,
           "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}}
    pods = {"runAsUser": 1000, "runAsGroup": 3000, "fsGroup": 2000, "supplementalGroups": [4000],
            "seccompProfile": {"type": "RuntimeDefault"},
            "sysctls": [{"name": "net/ipv4/ip_unprivileged_port_start", "value": "81"}]}
    assert node.output(pod("locked", container(script=script, securityContext=own), securityContext=pods)) == [
        "1001", "3000", "2000 3000 4000", "0000000000000001", "1", "2", "read-only", "81", "1"]


def test_only_a_privileged_process_may_mount(node):
    script = report("mount -t tmpfs none /tmp 2>&- && echo mounted || echo refused")
    assert node.output(pod("plain", container(script=script))) == ["refused"]
    assert node.output(pod("mighty", container(script=script, securityContext={"privileged": True}))) == ["mounted"]


def test_a_local_seccomp_profile_applies(node):
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["symlink", "symlinkat"],
                                                                "action": "SCMP_ACT_ERRNO"}]}
    Path("/var/lib/kubelet/seccomp").mkdir(exist_ok=True)
    Path("/var/lib/kubelet/seccomp/no-links.json").write_text(json.dumps(profile))
    security = {"seccompProfile": {"type": "Localhost", "localhostProfile": "no-links.json"}}
    app = container(script=report("ln -s a /tmp/b 2>&- || echo refused"), securityContext=security)
    assert node.output(pod("filtered", app)) == ["refused"]


def test_the_images_user_runs_unless_it_may_be_root(node):
    images.load(["e2e.test/numbered:1"], ["sh"], user="405")
    images.load(["e2e.test/named:1"], ["sh"], user="guest")
    non_root = {"runAsNonRoot": True}
    node.put(pod("root", securityContext=non_root))
    node.put(pod("unproven", container(image="e2e.test/named:1"), securityContext=non_root))
    assert node.output(pod("named", container(script=report("id -u"), image="e2e.test/named:1"))) == ["405"]
    numbered = container(script=report("id -u"), image="e2e.test/numbered:1")
    assert node.output(pod("numbered", numbered, securityContext=non_root)) == ["405"]
    for name in ("root", "unproven"):
        assert "runAsNonRoot" in node.await_waiting(name, "CreateContainerConfigError")["state"]["waiting"]["message"]


@pytest.mark.parametrize("spec, with_node, with_each_other", [
    ({}, set(), {"net", "ipc"}),
    ({"shareProcessNamespace": True}, set(), {"net", "ipc", "pid"}),
    ({"hostPID": True, "hostIPC": True}, {"ipc", "pid"}, {"net", "ipc", "pid"}),
])
def test_namespaces_are_shared_as_asked(node, spec, with_node, with_each_other):
    def common(one, other):
        return {kind for kind in ("net", "ipc", "pid")
                if os.readlink(f"/proc/{one}/ns/{kind}") == os.readlink(f"/proc/{other}/ns/{kind}")}

    name = f"namespaces-{len(spec)}"
    node.put(pod(name, container(), container("other"), **spec))
    node.await_ready(name)
    assert common(node.pid(name), node.agent.pid) == with_node
    assert common(node.pid(name), node.pid(name, "other")) == with_each_other


def test_a_device_is_granted_without_privilege(node):
    # The loop control device is closed to containers by default, and opening it changes nothing.
    script = report("(: < /shared/port) 2>&1 | grep -c 'not permitted'")
    for name in ("ungranted", "granted"):
        sh(f"mknod {shared(name)}/port c 10 237")
    meta = {"annotations": {"podloop.io/devices": f"{shared('granted')}/port"}}
    assert node.output(pod("ungranted", container(script=script))) == ["1"]
    assert node.output(pod("granted", container(script=script), meta=meta)) == ["0"]


# Network


def test_a_host_port_reaches_the_pod(node):
    (shared("mapped") / "index.html").write_text("mapped")
    node.put(pod("mapped", container(script=SERVE, ports=[{"containerPort": 80, "hostPort": 18080}])))
    assert until("the port answers", lambda: get(f"http://{NODE_IP}:18080/")) == "mapped"


def test_names_and_dns_on_two_address_families(make_node):
    node = make_node(pod_subnets=["10.88.0.0/16", "fd00:88::/64"])
    node.start_agent({"clusterDomain": "k8s.test", "clusterDNS": ["127.0.0.53"]})
    env = [{"name": "IPS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIPs"}}}]
    script = report("hostname; hostname -f; echo $IPS", "grep -e box -e db /etc/hosts | cut -f1",
                    "sort /etc/resolv.conf")
    seen = node.output(pod("names", container(script=script, env=env), hostname="box", subdomain="shelf",
                           hostAliases=[{"ip": "127.0.0.9", "hostnames": ["db"]}], dnsConfig={"searches": ["a.test"]}))
    ips = [entry["ip"] for entry in node.await_ready("names")["status"]["podIPs"]]
    assert ips == ["10.88.0.2", "fd00:88::2"]
    assert seen == ["box", "box.shelf.default.svc.k8s.test", ",".join(ips), *ips, "127.0.0.9", "nameserver 127.0.0.53",
                    "options ndots:5", "search default.svc.k8s.test svc.k8s.test k8s.test a.test"]


# Resources and logs


def test_limits_reach_the_containers_and_the_pods_cgroup(node):
    resources = {"requests": {"cpu": "10m", "memory": "1Mi"}, "limits": {"cpu": "250m", "memory": "32Mi"}}
    node.put(pod("limited", container(resources=resources), container("other", resources=resources)))
    cgroup = f"/kubepods/burstable/pod{node.await_ready('limited')['metadata']['uid']}"
    assert cgroup_limits(cgroup) == [64 << 20, 50000]
    assert cgroup_limits(f"{cgroup}/{node.container_id('limited')}") == [32 << 20, 25000]
    assert Path(f"/proc/{node.pid('limited')}/oom_score_adj").read_text() == "999\n"


def test_a_container_over_its_memory_limit_is_killed(node):
    hog = container(script="sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M",
                    resources={"limits": {"memory": "32Mi"}})
    # containerd misses an OOM kill now and then, so there are many.
    node.put(pod("hog", hog, meta={"annotations": {"podloop.io/max-restart-backoff": "1s"}}))
    until("it is OOMKilled", lambda: node.container("hog")["lastState"]["terminated"]["reason"] == "OOMKilled")


def test_logs_rotate_without_losing_a_line(fresh_node):
    node = fresh_node
    node.start_agent({"containerLogMaxSize": "16Ki", "containerLogMaxFiles": 4, "containerLogMonitorInterval": "1h"})
    script = "n=0; until test -e /shared/stop; do seq $n $((n + 499)); n=$((n + 500)); sleep 0.2; done; "
    # It runs on, because a rotation that meets the container's end is undone.
    node.put(pod("chatty", container(script=script + report("echo $n"))))
    folder = Path(f"/var/log/pods/default_chatty-node_{node.await_ready('chatty')['metadata']['uid']}/app")
    oldest = until("a file is gzipped", lambda: sorted(folder.glob("*.gz")))[0]
    until("it is dropped in its turn", lambda: not oldest.exists())
    (shared("chatty") / "stop").touch()
    (end,) = until("it has stopped writing", lambda: lines("chatty"))

    def whole():
        live, *rotated = sorted(folder.iterdir())
        if [file.suffix == ".gz" for file in rotated] != [True, True, False]:
            return False
        texts = [(gzip.open if file.suffix == ".gz" else open)(file, "rb").read() for file in [*rotated, live]]
        numbers = [line.split()[3].decode() for line in b"".join(texts).splitlines()]
        return numbers and numbers == [str(number) for number in range(int(end) - len(numbers), int(end))]

    until("four files hold the last lines, in order", whole)
