"""What the runtime makes of a pod's mounts."""

import socket
from pathlib import Path

from harness import container, lines, pod, report, shared, until


def at(name, path, **fields):
    return {"name": name, "mountPath": path} | fields


def test_a_restart_waits_for_a_socket_with_no_type(node):
    path = shared("meter") / "bus"

    def listen():
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(path))

    listen()
    script = "stat -c %F /bus >> /shared/out; until rm /shared/quit 2>&-; do sleep 0.1; done"
    app = container(script=script, mounts=[at("bus", "/bus")])
    node.put(pod("meter", app, volumes=[{"name": "bus", "hostPath": {"path": str(path)}}]))
    until("the first run", lambda: lines("meter") == ["socket"])
    path.unlink()
    (shared("meter") / "quit").touch()
    node.await_waiting("meter", "FailedMount")
    listen()
    until("the second run", lambda: lines("meter") == ["socket", "socket"])


def test_files_are_mounted_inside_read_only_volumes(node):
    node.put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "nest"}, "data": {"a": "1"}})
    volumes = [{"name": "map", "configMap": {"name": "nest"}}, {"name": "empty", "emptyDir": {}},
               {"name": "none", "secret": {"secretName": "none", "optional": True}},
               {"name": "gone", "hostPath": {"path": str(shared("nested") / "docker.sock")}}]
    mounts = [at("map", "/etc"), at("map", "/etc/in/b", subPath="a"), at("empty", "/ro", readOnly=True),
              at("map", "/ro/all"), at("none", "/key", subPath="key"), at("gone", "/docker.sock")]
    script = report("cat /etc/a /etc/in/b /ro/all/a; echo", "test -e /key || echo absent", "stat -c %F /docker.sock")
    assert node.output(pod("nested", container(script=script, mounts=mounts), volumes=volumes)) == [
        "111", "absent", "regular empty file"]
    assert not (shared("nested") / "docker.sock").exists()


def test_mounts_left_in_an_empty_dir_go_with_their_pod(node):
    script = ("mkdir -p /out/disk; mount --bind /shared /out/disk; echo run >> /shared/out; "
              "test $(wc -l < /shared/out) = 1 || { trap exit TERM; sleep 3600 & wait; }")
    app = container(script=script, mounts=[at("out", "/out", mountPropagation="Bidirectional")],
                    securityContext={"privileged": True}, terminationMessagePath="/out/last")
    node.put(pod("mounter", app, volumes=[{"name": "out", "emptyDir": {}}]))
    until("it has run twice", lambda: lines("mounter") == ["run", "run"])
    folder = Path("/var/lib/kubelet/pods", node.pod("mounter")["metadata"]["uid"])
    assert (folder / "volumes/kubernetes.io~empty-dir/out/disk/out").exists()
    node.remove("mounter")
    until("its folder is gone", lambda: not folder.exists())
    assert lines("mounter") == ["run", "run"]


def test_a_socket_that_comes_late_reaches_the_running_container(node):
    path = shared("late") / "bus.sock"
    script = ("echo run >> /shared/out; until test -S /bus.sock; do sleep 0.1; done; "
              "echo socket >> /shared/out; sleep 3600")
    node.put(pod("late", container(script=script, mounts=[at("bus", "/bus.sock", readOnly=True)]),
                 volumes=[{"name": "bus", "hostPath": {"path": str(path)}}], terminationGracePeriodSeconds=1))
    until("it runs", lambda: lines("late") == ["run"])
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
    node.restart_agent()  # Or the next sync, a minute from now.
    until("it has the socket", lambda: lines("late") == ["run", "socket"])
    folder = Path("/var/lib/kubelet/pods", node.pod("late")["metadata"]["uid"])
    node.remove("late")
    until("its folder is gone", lambda: not folder.exists())
    assert path.is_socket()
