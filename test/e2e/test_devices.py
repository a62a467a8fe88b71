"""Device plugins for file pods, and devices across a change of agent."""

import os
import signal
import sys
from pathlib import Path

from harness import IDLE, container, lines, pod, until
from harness.kubelet import CONFINED_CONFIG
from test_takeover import kubelet  # noqa: F401

CHECKPOINT = Path("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint")
ONE_GPU = {"limits": {"vendor.test/gpu": 1}}


def start_plugin(node):
    return node.spawn("plugin", [sys.executable, str(Path(__file__).with_name("device_plugin.py"))])


def gpu_pod(name, **meta):
    script = "echo $GPUS $(stat -c %t:%T /dev/gpu-*) >> /shared/out; " + IDLE
    return pod(name, container(script=script, resources=ONE_GPU), meta=meta)


def device_of(node, name, **meta):
    node.put(gpu_pod(name, **meta))
    return until(f"{name} reports", lambda: lines(name))


def test_a_file_pod_waits_for_its_plugin_also_after_a_power_cut(fresh_node):
    node = fresh_node
    node.start_agent()
    node.put(gpu_pod("camera"))
    node.await_phase("camera", "Failed")
    plugin = start_plugin(node)
    assert until("it starts", lambda: lines("camera")) == ["zero 1:5"]

    plugin.kill()
    node.power_cut()
    node.start_agent()
    until("why says so", lambda: "vendor.test/gpu has not registered" in node.podloopctl("why", "camera").stdout)
    start_plugin(node)
    until("it starts again", lambda: lines("camera") == ["zero 1:5"] * 2)


def test_devices_stay_taken_from_the_kubelet_and_back(fresh_node, kubelet):  # noqa: F811
    node = fresh_node
    node.start_agent(CONFINED_CONFIG, program=kubelet)
    start_plugin(node)
    until("the kubelet has the devices", lambda: "zero" in CHECKPOINT.read_text())
    assert device_of(node, "first") == ["zero 1:5"]
    job = container(script="echo $GPUS >> /shared/out", resources=ONE_GPU)
    node.put(pod("job", job, restartPolicy="Never"))
    node.await_phase("job", "Succeeded")

    node.stop_agent()
    node.start_agent(CONFINED_CONFIG)
    node.await_phase("job", "Succeeded")
    until("the job's device is free", lambda: '["full"]' not in CHECKPOINT.read_text())
    # The kubelet would give it another UID, and so replace it.
    assert device_of(node, "second", uid="2" * 32) == ["full 1:7"]
    assert lines("job") == ["full"] and lines("first") == ["zero 1:5"]
    node.remove("job")
    os.kill(node.pid("first"), signal.SIGKILL)
    until("the kubelet's grant serves again", lambda: lines("first") == ["zero 1:5"] * 2)
    node.await_ready("first")
    before = node.tasks()

    node.stop_agent()
    node.start_agent(CONFINED_CONFIG, program=kubelet)
    until("the kubelet has written the checkpoint", lambda: "Podloop" not in CHECKPOINT.read_text())
    assert '["full"]' in CHECKPOINT.read_text(), "the kubelet did not accept podloop's checkpoint"
    assert device_of(node, "third") == ["null 1:3"]
    assert before.items() <= node.tasks().items()
    assert (node.logs / "plugin.log").read_text().count("allocated") == 4
