"""What the agent does while it cannot be sure what the manifest folder asks for."""

import json
from pathlib import Path

from harness import IDLE, MANIFESTS, container, lines, pod, sh, stays, until

QUICK = {"fileCheckFrequency": "1s"}


def test_a_manifest_disk_that_comes_late_or_goes_changes_nothing(fresh_node):
    node = fresh_node
    disk, empty = node.logs / "disk", node.logs / "empty"
    disk.mkdir()
    empty.mkdir()
    node.put(pod("stale"))
    (disk / "db.json").write_text(json.dumps(pod("db", container(script="echo up >> /shared/out; " + IDLE))))
    sh(f"mount --bind {disk} {MANIFESTS}")
    node.start_agent(QUICK)
    node.await_ready("db")

    def undisturbed(cause):
        until("the cause is shown", lambda: cause in node.podloopctl("manifests", "-o", "json").stdout)
        stays("only db runs", lambda: list(node.pods()) == ["db"] and lines("db") == ["up"], 2)

    sh(f"umount -l {MANIFESTS}")
    undisturbed("is not mounted")
    node.restart_agent()
    node.await_ready("db")
    undisturbed("is not mounted")
    sh(f"mount --bind {empty} {MANIFESTS}")
    undisturbed("holds no manifest")
    sh(f"umount -l {MANIFESTS}")
    (MANIFESTS / ".podloop-no-mount").touch()
    until("the bare folder is used", lambda: list(node.pods()) == ["stale"])


def test_an_invalid_file_holds_up_only_what_it_may_name(fresh_node):
    node = fresh_node
    node.start_agent()
    for name in ("retired", "renamed"):
        node.put(pod(name))
        node.await_ready(name)
    before = node.running("renamed")
    node.stop_agent()
    node.remove("retired")
    node.remove("renamed")
    node.put_file("garbage.yaml", "{ oops")
    node.put_file("moved.yaml", json.dumps(pod("renamed"))[:-1])
    leftover = Path("/var/lib/kubelet/pods", "a" * 32)
    (leftover / "volumes").mkdir(parents=True)
    node.start_agent_again()
    until("the removed pod goes", lambda: not node.runtime_ids("retired"))
    until("the leftover folder goes", lambda: not leftover.exists())
    node.await_ready("renamed")
    assert node.running("renamed") == before
