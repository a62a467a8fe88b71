"""The static CPU and memory policies on real containers."""

import os
from pathlib import Path

import pytest
from harness import IDLE, container, lines, pod, stays, until
from harness.kubelet import CONFINED_CONFIG
from test_takeover import kubelet  # noqa: F401

cpus = os.sched_getaffinity
CPUS = cpus(0)
SPARE = {max(CPUS)}
CONFIG = CONFINED_CONFIG | {
    "cpuManagerPolicy": "static",
    "reservedSystemCPUs": ",".join(map(str, set(range(os.cpu_count())) - SPARE)),
    "memoryManagerPolicy": "Static",
    "evictionHard": {"memory.available": "100Mi"},
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}],
}
KUBELETS_FILES = [Path("/var/lib/kubelet", name) for name in ("cpu_manager_state", "memory_manager_state")]

pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="one CPU leaves none to give away")


def run_pinned_beside_shared(node):
    node.put(pod("shared"))
    node.await_ready("shared")
    script = "grep Cpus_allowed_list /proc/self/status | cut -f2 >> /shared/out; " + IDLE
    node.put(pod("pinned", container(script=script, resources={"limits": {"cpu": 1, "memory": "64Mi"}})))
    node.await_ready("pinned")
    assert until("it reports", lambda: lines("pinned")) == [str(max(CPUS))]
    return node.pid("pinned"), node.pid("shared")


def test_a_pinned_container_has_its_cpu_to_itself_until_the_policy_is_off(fresh_node):
    node = fresh_node
    node.start_agent(CONFIG)
    pinned, shared = run_pinned_beside_shared(node)
    until("the shared pool shrinks", lambda: not cpus(shared) & SPARE)

    node.restart_agent()
    node.await_ready("pinned")
    stays("both keep their CPUs", lambda: cpus(pinned) == SPARE and not cpus(shared) & SPARE, 2)

    node.stop_agent()
    node.start_agent()
    until("both get every CPU", lambda: CPUS <= cpus(pinned) & cpus(shared))
    assert len(lines("pinned")) == 1


def test_a_cpu_stays_pinned_from_the_kubelet_and_back(fresh_node, kubelet):  # noqa: F811
    node = fresh_node
    if len(CPUS) != os.cpu_count():
        pytest.skip("the kubelet would use CPUs that this machine's cgroup does not have")
    node.start_agent(CONFIG, program=kubelet)
    pinned, shared = run_pinned_beside_shared(node)

    node.stop_agent()
    node.start_agent(CONFIG)
    until("the kubelet's files go", lambda: not any(path.exists() for path in KUBELETS_FILES))
    node.await_ready("pinned")
    until("the shared pool is the rest", lambda: cpus(shared) == CPUS - SPARE)
    assert cpus(pinned) == SPARE

    node.stop_agent()
    node.start_agent(CONFIG, program=kubelet)
    until("the kubelet pins it again", lambda: all('"app"' in path.read_text() for path in KUBELETS_FILES))
    node.await_ready("pinned")
    assert (node.pid("pinned"), cpus(pinned)) == (pinned, SPARE)
