"""NFS volumes, with a stand-in for mount.nfs that binds a folder."""

import os
from pathlib import Path

from harness import IDLE, container, lines, pod, sh, shared, until

STAND_IN = """#!/bin/sh
case "$*" in
  "-t nfs nas.test:/export "*) exec {mount} --bind {export} "$4" ;;
  *) echo "mount.nfs: access denied by server" >&2; exit 32 ;;
esac
"""


def test_an_nfs_volume_outlasts_a_power_cut_and_its_pod(fresh_node):
    node = fresh_node
    programs = node.logs / "bin"
    programs.mkdir()
    (programs / "mount").write_text(STAND_IN.format(mount=sh("command -v mount").strip(), export=shared("export")))
    (programs / "mount").chmod(0o755)
    node.start_agent(env={"PATH": f"{programs}:{os.environ['PATH']}"})
    mounts = [{"name": "nas", "mountPath": "/nas"}, {"name": "nas", "mountPath": "/part", "subPath": "part"}]
    app = container(script="echo ran >> /nas/out; echo ran > /part/out; " + IDLE, mounts=mounts)
    for name, path in (("refused", "/secret"), ("writer", "/export")):
        node.put(pod(name, app, volumes=[{"name": "nas", "nfs": {"server": "nas.test", "path": path}}]))
    until("the pod writes", lambda: lines("export", "part/out"))
    until("why quotes it", lambda: "access denied" in " ".join(node.podloopctl("why", "refused").stdout.split()))

    node.power_cut()
    node.start_agent_again()
    until("it is mounted again", lambda: lines("export") == ["ran", "ran"])
    node.stop_agent()
    for name in ("refused", "writer"):
        node.remove(name)
    node.start_agent_again()
    until("the pods' folders go", lambda: not list(Path("/var/lib/kubelet/pods").iterdir()))
    assert (lines("export"), lines("export", "part/out")) == (["ran", "ran"], ["ran"])
