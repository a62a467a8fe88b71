"""The work that both agents are given. Each workload has a fresh node, and sees only the kubelet's interfaces."""

import os
import random
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from harness import SERVE, Json, Node, container, get, is_ready, pod, until
from harness.control_plane import ControlPlane
from harness.kubelet import CONFINED_CONFIG
from harness.node import READ_ONLY_URL
from load import ProbeTarget, await_all_ready, probed_pods, require, require_rate
from meters import cpu_seconds, family, forget_peak, peak_mib

# The kubelet puts off each first probe by up to a period during its own first period.
SETTLE_SECONDS = 12


class Size(NamedTuple):
    pods: int = 110
    window: int = 60
    trials: int = 15


class Figure(NamedTuple):
    name: str
    unit: str
    value: float
    target: float | None = None  # The most that podloop's value may be, as a share of the kubelet's.
    limit: float | None = None  # The same in the figure's unit.


class Cost(NamedTuple):
    """CPU is in milliseconds a second, and memory in MiB."""

    cpu: float
    containerd_cpu: float
    memory: float

    def figures(self, title: str, memory_target: float | None, cpu_target: float) -> Iterator[Figure]:
        yield Figure(f"{title}: peak memory", "MiB", self.memory, memory_target)
        yield Figure(f"{title}: CPU", "ms/s", self.cpu, cpu_target)


def watch(node: Node, size: Size, target: ProbeTarget, probes_due: float) -> Cost:
    time.sleep(SETTLE_SECONDS)
    agent, containerd = family(node.agent.pid), node.containerd.pid
    agent_before, containerd_before, answered_before = cpu_seconds(*agent), cpu_seconds(containerd), target.answered
    time.sleep(size.window)
    require_rate(target.answered - answered_before, size.window, probes_due)
    return Cost(
        cpu=(cpu_seconds(*agent) - agent_before) * 1000 / size.window,
        containerd_cpu=(cpu_seconds(containerd) - containerd_before) * 1000 / size.window,
        memory=peak_mib(node.agent.pid),
    )


def start_pods(node: Node, size: Size, target: ProbeTarget, period: int) -> None:
    for manifest in probed_pods(size.pods, target.probe(periodSeconds=period, timeoutSeconds=10)):
        node.put(manifest)
    await_all_ready(node, size.pods)


def rest(node: Node, program: Path, size: Size) -> Iterator[Figure]:
    """No pods; then a full node, each pod with two probes every 10 s."""
    node.start_agent(CONFINED_CONFIG, program=program)
    target, title = ProbeTarget(), f"{size.pods} pods"
    yield from watch(node, size, target, 0).figures("No pods", 1 / 5, 1 / 20)

    began, cpu_before = time.monotonic(), cpu_seconds(node.agent.pid)
    start_pods(node, size, target, period=10)
    yield Figure(f"Start {title}: time", "s", time.monotonic() - began, 1.1)
    yield Figure(f"Start {title}: CPU", "s", cpu_seconds(node.agent.pid) - cpu_before, 1 / 4)
    cost = watch(node, size, target, size.pods / 5)
    yield from cost.figures(title, 1 / 6, 1 / 20)

    # What containerd spends while the agent is frozen is not the agent's doing.
    node.agent.send_signal(signal.SIGSTOP)
    cpu_before, seconds = cpu_seconds(node.containerd.pid), size.window / 3
    time.sleep(seconds)
    undisturbed = (cpu_seconds(node.containerd.pid) - cpu_before) * 1000 / seconds
    yield Figure(f"{title}: CPU caused in containerd", "ms/s", max(cost.containerd_cpu - undisturbed, 0), 1 / 3)


def storm(node: Node, program: Path, size: Size) -> Iterator[Figure]:
    """A full node, each pod with two probes a second."""
    node.start_agent(CONFINED_CONFIG, program=program)
    target = ProbeTarget()
    start_pods(node, size, target, period=1)
    yield from watch(node, size, target, 2 * size.pods).figures(f"{2 * size.pods} probes a second", None, 1 / 8)


def cluster(node: Node, program: Path, size: Size) -> Iterator[Figure]:
    """A full node whose pods come from a real API server, each with a token and two probes every 10 s."""
    control_plane, target = ControlPlane(node), ProbeTarget()
    control_plane.start_agent(CONFINED_CONFIG, program=program)
    control_plane.apply(*probed_pods(size.pods, target.probe(periodSeconds=10, timeoutSeconds=10)))
    await_all_ready(node, size.pods)
    yield from watch(node, size, target, size.pods / 5).figures(f"In a cluster, {size.pods} pods", 1 / 5, 1 / 10)


REACTION_TARGETS = {
    "Manifest to Ready": 1 / 3,
    "Manifest to Ready, three init containers": 1 / 4,
    "Crash to status": 1 / 20,
    "Crash to replacement Ready": 1 / 6,
    "Edit to new version Ready": 1 / 20,
}


def web(name: str, version: int = 0, inits: int = 0) -> Json:
    env = [{"name": "VERSION", "value": str(version)}]
    app = container(script=SERVE, readinessProbe={"tcpSocket": {"port": 80}}, env=env)
    return pod(name, app, initContainers=[container(f"init{index}", "true") for index in range(inits)])


def react(node: Node, program: Path, size: Size) -> Iterator[Figure]:
    """The median time from a change to its effect in /pods."""
    samples: dict[str, list[float]] = defaultdict(list)
    pauses = random.Random(1)

    def timed(act: Callable[[], object], milestones: dict[str, Callable[[], object]]) -> None:
        time.sleep(1 + pauses.random())  # Never in step with a one-second tick.
        began = time.monotonic()
        act()
        for title, reached in milestones.items():
            until(title, reached, step=0.002)
            samples[title].append((time.monotonic() - began) * 1000)

    def trial(name: str, with_slow_steps: bool) -> None:
        timed(lambda: node.put(web(name)), {"Manifest to Ready": lambda: is_ready(node.pod(name))})
        victim, uid = node.pid(name), node.pod(name)["metadata"]["uid"]
        timed(lambda: os.kill(victim, signal.SIGKILL), {
            "Crash to status": lambda: not (seen := node.container(name))["ready"] or seen["restartCount"],
            "Crash to replacement Ready": lambda: (seen := node.container(name))["ready"] and seen["restartCount"],
        })
        if with_slow_steps:
            timed(lambda: node.put(web(name, version=1)), {
                "Edit to new version Ready": lambda: is_ready(new := node.pod(name)) and new["metadata"]["uid"] != uid,
            })
            timed(lambda: node.put(web(f"{name}i", inits=3)), {
                "Manifest to Ready, three init containers": lambda: is_ready(node.pod(f"{name}i")),
            })
            node.remove(f"{name}i")
        node.remove(name)

    node.start_agent(CONFINED_CONFIG, program=program)
    time.sleep(SETTLE_SECONDS)
    for index in range(size.trials):
        trial(f"web{index}", with_slow_steps=index % 3 == 0)
    for title, share in REACTION_TARGETS.items():
        yield Figure(title, "ms", statistics.median(samples[title]), share)


def scrape(node: Node, program: Path, size: Size) -> Iterator[Figure]:
    """What one request for /metrics/cadvisor costs on a full node."""
    node.start_agent(CONFINED_CONFIG, program=program)
    for index in range(size.pods):
        node.put(pod(f"steady{index}", container(command=["sleep", "inf"])))
    await_all_ready(node, size.pods)
    time.sleep(SETTLE_SECONDS)

    agent, title = node.agent.pid, f"One cadvisor scrape, {size.pods} pods"
    resident = forget_peak(agent)
    costs = []
    for _ in range(size.trials):
        began, cpu_before = time.monotonic(), cpu_seconds(agent)
        text = get(f"{READ_ONLY_URL}/metrics/cadvisor")
        cpu_after, seconds = cpu_seconds(agent), time.monotonic() - began
        # What the agent does meanwhile, as measured just afterwards, is not the scrape's cost.
        time.sleep(1)
        costs.append(max(cpu_after - cpu_before - (cpu_seconds(agent) - cpu_after) * seconds, 0))
        shown = text.count('container_memory_working_set_bytes{container="app"')
        require(shown == size.pods, f"the scrape has {shown} containers of {size.pods}")
    yield Figure(f"{title}: CPU", "ms", statistics.median(costs) * 1000, 1 / 2)
    yield Figure(f"{title}: added peak memory", "MiB", peak_mib(agent) - resident, limit=2)


WORKLOADS = {workload.__name__: workload for workload in (rest, storm, react, cluster, scrape)}
