"""Runs podloop on real containerd under 200 probes a second while other pods come, crash, change and go.

It fails if a probe of a healthy pod fails, or if memory, descriptors, mounts or cgroups grow. Run it as root.
"""

import argparse
import itertools
import os
import re
import signal
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, Json, Node, container, get, is_ready, pod, until
from harness.node import READ_ONLY_URL
from load import ProbeTarget, await_all_ready, fresh_node, prepare, probed_pods, require, require_rate
from meters import kib

MEMORY_TOLERANCE = 0.05
SETTLE_SECONDS = 3
# History is kept by pod name up to a limit. Few names reach that limit early, so that any later growth is a leak.
CHURN_NAMES = 3


class Reading(NamedTuple):
    memory_kib: int
    descriptors: int
    mounts: int
    cgroups: int


def read_node(agent: int) -> Reading:
    return Reading(
        memory_kib=kib(agent, "status", "VmRSS"),
        descriptors=len(os.listdir(f"/proc/{agent}/fd")),
        mounts=len(Path(f"/proc/{agent}/mountinfo").read_text().splitlines()),
        cgroups=sum(1 for _ in os.walk("/sys/fs/cgroup")),
    )


def steady_trouble(node: Node) -> tuple[int, int]:
    """The failed probes and the restarts, so far, of the pods that are always healthy."""
    series = re.findall(r"^prober_probe_total\{(.*)\} (\S+)$", get(f"{READ_ONLY_URL}/metrics/probes"), re.M)
    steady = [(labels, int(float(count))) for labels, count in series if 'pod="steady' in labels]
    require(bool(steady), "the steady pods have no probe metrics")
    pods = [entry for name, entry in node.pods().items() if name.startswith("steady")]
    return (
        sum(count for labels, count in steady if 'result="successful"' not in labels),
        sum(entry["status"]["containerStatuses"][0]["restartCount"] for entry in pods),
    )


def churn(node: Node, target: ProbeTarget, cycle: int) -> None:
    """Adds a pod with mounts of its own, crashes it, edits it and removes it."""
    name = f"churn{cycle % CHURN_NAMES}"

    def manifest(version: str) -> Json:
        app = container(
            mounts=[{"name": "scratch", "mountPath": "/scratch", "subPath": "part"}],
            env=[{"name": "VERSION", "value": version}],
            readinessProbe=target.probe(periodSeconds=10),
        )
        return pod(name, app, volumes=[{"name": "scratch", "emptyDir": {"medium": "Memory"}}])

    node.put(manifest(f"{cycle}a"))
    until(f"{name} is Ready", lambda: is_ready(node.pod(name)), step=0.5)
    uid = node.pod(name)["metadata"]["uid"]
    os.kill(node.pid(name), signal.SIGKILL)
    until(f"{name} restarts", lambda: all(map(node.container(name).get, ("restartCount", "ready"))), step=0.5)
    node.put(manifest(f"{cycle}b"))
    until(f"{name} changes", lambda: is_ready(seen := node.pod(name)) and seen["metadata"]["uid"] != uid, step=0.5)
    node.remove(name)
    until(f"{name} is gone", lambda: name not in node.pods() and not node.runtime_ids(name), step=0.5)


def report_growth(readings: list[Reading]) -> list[str]:
    """Compares the last quarter of the run with the second, since the first fills caches. Returns what grew."""
    require(len(readings) >= 4, "the run was too short to show growth")
    quarter = len(readings) // 4
    grown = []
    print(f"\n{'':14}{'2nd quarter':>12}{'4th quarter':>12}")
    for field, values in zip(Reading._fields, zip(*readings)):
        # A probe in flight holds a descriptor for a moment, so counts are taken at their lowest.
        is_memory = field == "memory_kib"
        quarters = values[quarter:2 * quarter], values[-quarter:]
        early, late = (statistics.median_low(part) if is_memory else min(part) for part in quarters)
        print(f"{field:14}{early:12}{late:12}")
        if late > early * (1 + MEMORY_TOLERANCE if is_memory else 1):
            grown.append(field)
    return grown


def soak(node: Node, agent: Path, minutes: float, pods: int) -> None:
    node.start_agent(program=agent)
    target = ProbeTarget()
    for manifest in probed_pods(pods, target.probe(periodSeconds=1)):
        node.put(manifest)
    await_all_ready(node, pods)
    time.sleep(SETTLE_SECONDS)

    failures_before, restarts_before = steady_trouble(node)
    began, answered_before = time.monotonic(), target.answered
    readings, next_line = [], 0
    for cycle in itertools.count():
        churn(node, target, cycle)
        time.sleep(SETTLE_SECONDS)
        readings.append(read_node(node.agent.pid))
        if (seconds := time.monotonic() - began) >= next_line:
            print(f"{seconds / 60:5.1f} min  {readings[-1]}", flush=True)
            next_line += 60
        if seconds >= minutes * 60:
            break

    answered = target.answered - answered_before
    failures, restarts = steady_trouble(node)
    print(f"\n{len(readings)} churn cycles and {answered} probes in {seconds:.0f} s")
    print(f"Healthy pods: {failures - failures_before} failed probes, {restarts - restarts_before} restarts")
    grown = report_growth(readings)
    require((failures, restarts) == (failures_before, restarts_before), "healthy pods were found unhealthy")
    require(not grown, f"these grew: {', '.join(grown)}")
    require_rate(answered, seconds, 2 * pods)
    await_all_ready(node, pods)


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/bench/soak", description=__doc__)
    parser.add_argument("--agent", type=Path, default=BUILD / "podloop", help="default: %(default)s")
    parser.add_argument("--minutes", type=float, default=20, help="default: %(default)s")
    parser.add_argument("--pods", type=int, default=100, help="steady pods, each probed twice a second (default: 100)")
    options = parser.parse_args()
    prepare(options.agent)
    with fresh_node() as node:
        soak(node, options.agent.resolve(), options.minutes, options.pods)
    print("PASSED")


if __name__ == "__main__":
    main()
