#!/usr/bin/python3 -B
"""Measures how podloop's cost grows with the number of pods: the real agent, on podloop-fakecri. Needs no root."""

import argparse
import contextlib
import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from meters import cpu_seconds, kib

PERIOD_S = 10
EVENTS = 100
MOST_GROWTH = 1.5
LATENCY_PODS, MOST_LATENCY_MS = 1100, 5.0
LATENCY = "probe result to status, p99, at most ms"


class Target:
    """Answers every pod's probe, with 503 for the pods in `failing`."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.port: int = self.listener.getsockname()[1]
        self.failing: set[int] = set()
        self.requests = 0
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            with contextlib.suppress(ConnectionError, IndexError), self.listener.accept()[0] as client:
                pod = int(client.recv(4096).split()[1][1:])
                self.requests += 1
                client.sendall(b"HTTP/1.1 %d -\r\nContent-Length: 0\r\n\r\n" % (503 if pod in self.failing else 200))


class Rig:
    def __init__(self, build: Path, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self.target = folder, Target()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        (folder / "manifests").mkdir()
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "staticPodPath": "manifests", "podLogsDir": f"{folder}/logs", "maxPods": 10000, "registryPullQPS": 0,
            "containerRuntimeEndpoint": f"unix://{folder}/cri.sock", "cgroupsPerQOS": False, "failSwapOn": False,
            "enforceNodeAllocatable": [], "oomScoreAdj": 0, "healthzPort": 0, "address": "127.0.0.1",
            "readOnlyPort": self.port, "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
            "makeIPTablesUtilChains": False,
        }
        # As root, the agent makes its folder a mount.
        stack.callback(lambda: subprocess.run(["umount", "-l", folder / "state"], capture_output=True))
        (folder / "config.json").write_text(json.dumps(config))
        self.runtime = stack.enter_context(subprocess.Popen(
            [build / "podloop-fakecri", "--socket", folder / "cri.sock", "--commands"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1))
        stack.callback(self.runtime.terminate)
        self.agent = stack.enter_context(subprocess.Popen([
            build / "podloop", f"--config={folder}/config.json", f"--root-dir={folder}/state", "--log-level=error",
            f"--container-logs-dir={folder}/links", f"--debug-socket={folder}/debug.sock", "--hostname-override=n"]))
        stack.callback(self.agent.terminate)

    def put(self, index: int, version: int = 0) -> None:
        get = {"host": "127.0.0.1", "port": self.target.port, "path": f"/{index}"}
        probe = {"httpGet": get, "periodSeconds": PERIOD_S, "timeoutSeconds": 10, "failureThreshold": 1}
        spec = {"containers": [{"name": "app", "image": "app:1", "args": [str(version)], "readinessProbe": probe}]}
        draft = self.folder / "draft"
        metadata = {"name": f"p{index}"}
        draft.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        draft.rename(self.folder / f"manifests/p{index}.json")

    def crash(self, index: int) -> None:
        assert self.runtime.stdin and self.runtime.stdout
        self.runtime.stdin.write(f"exit p{index}-n app 1\n")
        while (answer := self.runtime.stdout.readline()) != "ok\n":
            assert answer == "ready\n", answer

    def metric(self, pattern: str) -> list[tuple[str, ...]]:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics", timeout=60) as reply:
            return [found.groups() for found in re.finditer(pattern, reply.read().decode())]

    def await_starts(self, count: int) -> None:
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if int(float(self.metric(r'channel_delivered_total\{channel="readiness"\} (\S+)')[0][0])) >= count:
                    return
            time.sleep(1)
        raise SystemExit(f"{count} pods did not become Ready")

    def latency_buckets(self) -> dict[float, float]:
        rows = self.metric(r'channel_latency_seconds_bucket\{channel="readiness",le="(.*?)"\} (\S+)')
        return {float(bound): float(count) for bound, count in rows}

    def cpu_us(self) -> float:
        return cpu_seconds(self.agent.pid) * 1e6

    def heap_kib(self) -> int:
        """Anonymous memory alone: mapped code does not grow with pods, and would flatter the larger counts."""
        return kib(self.agent.pid, "status", "RssAnon")

    def cpu_over_a_period(self, event: Callable[[int], None], events: int) -> float:
        """Every probe runs once in a period, so periods differ only by their events."""
        began, before = time.monotonic(), self.cpu_us()
        for index in range(events):
            event(index)
            time.sleep(PERIOD_S / 2 / events)
        time.sleep(max(0.0, began + PERIOD_S - time.monotonic()))
        return self.cpu_us() - before


def measure(rig: Rig, pods: int) -> Iterator[tuple[str, float]]:
    rig.await_starts(0)
    empty = rig.heap_kib()
    for index in range(pods):
        rig.put(index)
        time.sleep(0.004)  # A rollout, not one burst, whose passing buffers would count as the pods' memory.
    rig.await_starts(pods)
    time.sleep(PERIOD_S + 2)
    yield "memory a pod, KiB", (rig.heap_kib() - empty) / pods

    # Three periods hold one relist and at least one rescan; the least of them is the cost of the probes alone.
    requests = rig.target.requests
    quiet = [rig.cpu_over_a_period(rig.crash, 0) for _ in range(3)]
    yield "CPU a probe, all else included, us", sum(quiet) / (rig.target.requests - requests)
    yield "CPU a crash and restart, us", (rig.cpu_over_a_period(rig.crash, EVENTS) - min(quiet)) / EVENTS
    yield "CPU an edit, us", (rig.cpu_over_a_period(lambda index: rig.put(index, 1), EVENTS) - min(quiet)) / EVENTS

    before = rig.latency_buckets()
    for failing in (range(pods), range(0)):
        rig.target.failing = set(failing)
        time.sleep(PERIOD_S + 1)
    counts = {bound: count - before[bound] for bound, count in rig.latency_buckets().items()}
    assert max(counts.values()) >= pods, "the flips were not seen"
    yield LATENCY, 1000 * min(bound for bound, count in counts.items() if count >= 0.99 * max(counts.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder of the programs")
    parser.add_argument("pods", type=int, nargs="*", default=[110, LATENCY_PODS, 5000], help=f"each at least {EVENTS}")
    args = parser.parse_args()
    if min(args.pods) < EVENTS:
        parser.error(f"each count of pods must be at least {EVENTS}, got {min(args.pods)}")
    table: dict[str, list[float]] = {}
    for pods in args.pods:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podloop-growth-")))
            for title, value in measure(Rig(args.build.resolve(), folder, stack), pods):
                table.setdefault(title, []).append(value)

    print(f"{'pods':42}" + "".join(f"{pods:>10}" for pods in args.pods))
    missed = 0
    for title, values in table.items():
        if title == LATENCY:
            met = all(value <= MOST_LATENCY_MS for pods, value in zip(args.pods, values) if pods <= LATENCY_PODS)
        else:
            met = max(values) <= MOST_GROWTH * values[0]
        missed += not met
        print(f"{title:42}" + "".join(f"{value:10.2f}" for value in values) + ("  met" if met else "  MISSED"))
    print(f"{len(table) - missed} targets met, {missed} missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
