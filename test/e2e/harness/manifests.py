"""Builders for manifests. Every container sees a folder of the node at /shared, to talk to the test through."""

from pathlib import Path
from typing import Any

from throwaway.machine import SCRATCH

from .images import BUSYBOX

Json = dict[str, Any]

IDLE = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"
SERVE = "httpd -h /shared; " + IDLE


def shared(pod_name: str) -> Path:
    """The folder that the pod sees at /shared."""
    folder = SCRATCH / "shared" / pod_name
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o777)
    return folder


def lines(pod_name: str, file: str = "out") -> list[str]:
    return (shared(pod_name) / file).read_text().splitlines()


def container(name: str = "app", script: str = IDLE, mounts: list[Json] | None = None, **fields: Any) -> Json:
    all_mounts = [{"name": "shared", "mountPath": "/shared"}, *(mounts or [])]
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], "volumeMounts": all_mounts} | fields


def pod(name: str, *containers: Json, volumes: list[Json] | None = None, meta: Json | None = None, **spec: Any) -> Json:
    all_volumes = [{"name": "shared", "hostPath": {"path": str(shared(name))}}, *(volumes or [])]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name} | (meta or {}),
        "spec": {"containers": list(containers) or [container()], "volumes": all_volumes} | spec,
    }


def fast(**probe: Any) -> Json:
    """A probe that runs each second and acts on one failure, with a timeout that a busy machine will not trip."""
    return {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 10} | probe


def file_exists(file: str) -> Json:
    return {"command": ["test", "-e", f"/shared/{file}"]}


def report(*commands: str) -> str:
    """A script that puts its commands' output in /shared/out all at once, then idles."""
    return "{ " + "; ".join(commands) + "; } > /shared/part 2>&1; mv /shared/part /shared/out; " + IDLE
