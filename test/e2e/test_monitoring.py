"""What a lone machine's Prometheus reads, and the alert rules that ship with the package."""

import json
import re
import subprocess
from pathlib import Path

from harness import IDLE, container, get, pod, until

ALERTS = Path(__file__).parents[2] / "packaging/alerts"
HEALTH_PORT = "http://127.0.0.1:10248"
MIB = 1 << 20


def values(path, name, **labels):
    lines = [line for line in get(HEALTH_PORT + path).splitlines() if line.startswith(name + "{")]
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    return [float(line.rsplit(" ", 1)[1]) for line in lines if all(pair in line for pair in wanted)]


def test_the_alert_rules_pass_their_tests():
    for words in ("check rules podloop.rules.yml", "test rules podloop.rules.test.yml"):
        ran = subprocess.run(["promtool", *words.split()], cwd=ALERTS, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
    alerts = re.findall(r"alert: (\w+)", (ALERTS / "podloop.rules.yml").read_text())
    tests = (ALERTS / "podloop.rules.test.yml").read_text()
    assert len(alerts) > 10 and [alert for alert in alerts if alert not in tests] == []


def test_the_alert_rules_name_only_series_that_exist(fresh_node, tmp_path):
    # The series of apps and Services are there only while there is one.
    fresh_node.start_agent(flags=["--apps-dir=/etc/podloop/apps"])
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
               "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}
    (tmp_path / "service.json").write_text(json.dumps(service))
    done = fresh_node.podloopctl("apply", "shop", "-f", str(tmp_path))
    assert done.returncode == 0, done.stderr
    rules = (ALERTS / "podloop.rules.yml").read_text()
    used = set(re.findall(r"\b(?:kube|kubelet|podloop|prober)_\w+", rules))
    served = get(HEALTH_PORT + "/metrics") + get(HEALTH_PORT + "/metrics/probes")
    assert used and {name for name in used if f"# TYPE {name} " not in served} == set()


def test_a_crashing_pod_shows_on_the_health_port(node):
    node.put(pod("crasher", container(script="exit 3")))
    app = {"pod": "crasher-node", "container": "app"}
    status = "kube_pod_container_status_"
    until("it backs off", lambda: values("/metrics", status + "waiting_reason", reason="CrashLoopBackOff", **app))
    assert values("/metrics", status + "restarts_total", **app)[0] >= 1
    until("its exit code shows", lambda: values("/metrics", status + "last_terminated_exitcode", **app) == [3])
    # The next test asks the runtime for every container's figures, once.
    node.remove("crasher")
    until("the pod is gone", lambda: not node.runtime_ids("crasher"))


def test_a_pod_s_usage_traffic_and_volumes_are_counted(node):
    script = "dd if=/dev/zero of=/dev/shm/held bs=1M count=20; " + IDLE
    app = container(script=script, mounts=[{"name": "scratch", "mountPath": "/scratch"}],
                    resources={"limits": {"memory": "64Mi"}})
    node.put(pod("used", app, volumes=[{"name": "scratch", "emptyDir": {}}]))
    node.await_ready("used")

    def cadvisor(name, **labels):
        return values("/metrics/cadvisor", "container_" + name, pod="used-node", **labels)

    until("its memory shows", lambda: sum(cadvisor("memory_working_set_bytes", container="app")) >= 20 * MIB)
    assert cadvisor("spec_memory_limit_bytes") == [64 * MIB] * 2
    assert len(cadvisor("network_transmit_bytes_total", interface="eth0")) == 1
    pods = json.loads(get("http://127.0.0.1:10255/stats/summary"))["pods"]
    used = next(entry for entry in pods if entry["podRef"]["name"] == "used-node")
    assert used["network"]["name"] == "eth0" and used["process_stats"]["process_count"] >= 1

    def scratch_volumes():
        return values("/metrics", "volume_manager_total_volumes", plugin_name="kubernetes.io/empty-dir")

    assert scratch_volumes() == [1, 1]
    assert values("/metrics", "kubelet_cgroup_manager_duration_seconds_count", operation_type="create")[0] >= 1
    node.remove("used")
    until("its volume is gone", lambda: not scratch_volumes())
