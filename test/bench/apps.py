"""What apps and Services add to podloop's memory, and how soon the kernel's rules follow a readiness probe."""

import json
import random
import re
import select
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Json, Node, Target, container, pod, sh
from load import ProbeTarget, await_all_ready, fresh_node, require
from meters import peak_mib
from workloads import SETTLE_SECONDS, Figure, Size

SERVICES = 20
WITH_APPS = ["--apps-dir=/etc/podloop/apps"]
FICKLE = "fickle"

_NETLINK_NETFILTER = 12
_NFTABLES_GROUP = 1 << 6


class Switch(Target):
    """Answers one pod's readiness probe, and notes when it first gives a new answer."""

    def __init__(self) -> None:
        super().__init__()
        self.ready = self._last_answer = True
        self.changed_at = 0.0
        self.answer = self._answer

    def _answer(self, _: str) -> tuple[int, dict[str, str]]:
        if (ready := self.ready) != self._last_answer:
            self._last_answer, self.changed_at = ready, time.monotonic()
        return 200 if ready else 503, {}


def pod_specs(count: int, switch: Switch) -> list[Json]:
    """Pods in groups, one for each Service. The first is the one whose readiness changes."""
    steady = ProbeTarget().probe(periodSeconds=10, timeoutSeconds=10)
    fickle = {"httpGet": switch.http_get(), "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 10}
    pods = []
    for index in range(count):
        group = f"group{index % SERVICES}"
        app = container(command=["sleep", "inf"], ports=[{"name": "http", "containerPort": 8080}],
                        readinessProbe=steady if index else fickle, livenessProbe=steady)
        labels = {"group": group, "workload": group if index else FICKLE}
        pods.append({"metadata": {"labels": labels}, "spec": pod(group, app)["spec"]})
    return pods


def as_app(templates: list[Json]) -> str:
    objects: list[Json] = []
    for name, template in {each["metadata"]["labels"]["workload"]: each for each in templates}.items():
        spec = {"replicas": templates.count(template), "selector": {"matchLabels": {"workload": name}},
                "template": template}
        objects.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    for name in (f"group{index}" for index in range(SERVICES)):
        spec = {"selector": {"group": name}, "ports": [{"port": 80, "targetPort": "http"}]}
        objects.append({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    return "\n---\n".join(map(json.dumps, objects))


def empty_peak(node: Node, program: Path, flags: list[str]) -> float:
    node.start_agent(flags=flags, program=program)
    time.sleep(2)
    peak = peak_mib(node.agent.pid)
    node.stop_agent()
    return peak


def full_peak(node: Node, size: Size) -> float:
    await_all_ready(node, size.pods)
    time.sleep(SETTLE_SECONDS + size.window)
    return peak_mib(node.agent.pid)


def time_to_rules(switch: Switch, ready: bool, address: str) -> float:
    """In milliseconds, until the kernel announces a change of nftables, which it does once the change is in force."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as announcements:
        announcements.bind((0, _NFTABLES_GROUP))
        switch.ready = ready
        require(bool(select.select([announcements], [], [], 30)[0]), "the rules did not change within 30 s")
        seconds = time.monotonic() - switch.changed_at
    forwarded = re.search(rf"\b{re.escape(address)}:8080\b", sh("nft list table ip podloop"))
    require(bool(forwarded) == ready, f"the rules have changed, but not for {address}")
    return seconds * 1000


def reactions(node: Node, switch: Switch, size: Size) -> Iterator[Figure]:
    address = next(each["status"]["podIP"] for name, each in node.pods().items() if name.startswith(FICKLE))
    samples: dict[bool, list[float]] = {False: [], True: []}
    pauses = random.Random(1)
    for _ in range(size.trials):
        for ready, times in samples.items():
            # Some changes follow a long run of equal answers, and some a short one.
            time.sleep(3 * pauses.random())
            times.append(time_to_rules(switch, ready, address))
    for ready, times in samples.items():
        title = f"A probe's first {'success' if ready else 'failure'} to the rules"
        yield Figure(f"{title}: median", "ms", statistics.median(times), limit=50)
        yield Figure(f"{title}: worst", "ms", max(times), limit=50)


def apps(program: Path, size: Size) -> Iterator[Figure]:
    """podloop alone: no app; then a full node behind 20 Services, against the same pods as manifests."""
    with fresh_node() as node:
        # Where the program and its libraries happen to lie moves the peak by half a MiB from start to start.
        pairs = [(empty_peak(node, program, []), empty_peak(node, program, WITH_APPS)) for _ in range(21)]
    without = statistics.median(plain for plain, _ in pairs)
    with_flag = statistics.median(flagged for _, flagged in pairs)
    yield Figure("No pods, without --apps-dir: peak memory", "MiB", without)
    yield Figure("No app, with --apps-dir: added peak memory", "MiB", with_flag - without, limit=0.25)

    with fresh_node() as node:
        switch = Switch()
        node.start_agent(program=program)
        for index, template in enumerate(pod_specs(size.pods, switch)):
            metadata = template["metadata"] | {"name": f"steady{index}"}
            node.put(template | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
        as_manifests = full_peak(node, size)
    yield Figure(f"{size.pods} pods as manifests: peak memory", "MiB", as_manifests)

    with fresh_node() as node:
        switch = Switch()
        node.start_agent(flags=WITH_APPS, program=program)
        done = subprocess.run([program.with_name("podloopctl"), "apply", "bench", "-f", "-"],
                              input=as_app(pod_specs(size.pods, switch)), capture_output=True, text=True)
        require(done.returncode == 0, f"the app was not released: {done.stderr[-2000:]}")
        added = full_peak(node, size) - as_manifests
        yield Figure(f"{size.pods} pods as an app, {SERVICES} Services: added peak memory", "MiB", added, limit=3)
        yield from reactions(node, switch, size)
