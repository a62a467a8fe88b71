"""Servers that share a shim, which is killed again and again, and the verdict on them."""

import contextlib
import os
import random
import re
import signal
import time
from pathlib import Path

from harness import Node, container, is_ready, pod, shared

SERVERS = [f"server-{index}" for index in range(6)]
MOST_UP_SECONDS = 40
# Each instance writes a name of its own, so two that run side by side take turns in the file.
BEATS = "me=$(cat /proc/sys/kernel/random/uuid); while :; do echo $me >> /shared/beats; sleep 0.2; done"


def _parent_shims() -> set[int]:
    """Read from /proc, since containerd may be down."""
    shims = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if BEATS.encode() in (process / "cmdline").read_bytes():
                parent = re.findall(r"^PPid:\s+(\d+)", (process / "status").read_text(), re.M)[0]
                if Path(f"/proc/{parent}/comm").read_text().startswith("containerd-shim"):
                    shims.add(int(parent))
    return shims


class SharedShim:
    def __init__(self, node: Node, seed: int) -> None:
        self.node = node
        self.chance = random.Random(f"{seed} shim")
        meta = {"annotations": {"podloop.io/max-restart-backoff": "5s"}}
        for name in SERVERS:
            node.put(pod(name, container(script=BEATS), meta=meta, terminationGracePeriodSeconds=1))
        self.due = time.monotonic() + self.chance.uniform(0, MOST_UP_SECONDS)

    def kill_if_due(self) -> bool:
        if time.monotonic() < self.due:
            return False
        shims = sorted(_parent_shims())
        self.due = time.monotonic() + (self.chance.uniform(0, MOST_UP_SECONDS) if shims else 1)
        if shims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.chance.choice(shims), signal.SIGKILL)
        return bool(shims)

    def troubles(self) -> list[str]:
        found = []
        for name in SERVERS:
            beats = (shared(name) / "beats").read_text().splitlines()
            if beats != sorted(beats, key=beats.index):
                found.append(f"two instances of {name} ran side by side")
            if not is_ready(self.node.pod(name)):
                found.append(f"{name} has not come back")
        return found
