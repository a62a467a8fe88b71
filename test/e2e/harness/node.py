"""A throw-away machine with containerd and an agent, driven through the interfaces that users have."""

import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from throwaway.machine import SCRATCH
from throwaway.node import AGENT_CONFIG, BUILD, MANIFESTS, ContainerdNode, Process
from throwaway.tools import get, sh, until

from . import images
from .manifests import Json, lines

READ_ONLY_URL = "http://127.0.0.1:10255"


def condition(pod: Json, kind: str) -> Json:
    conditions: dict[str, Json] = {entry["type"]: entry for entry in pod["status"]["conditions"]}
    return conditions[kind]


def is_ready(pod: Json) -> bool:
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))


class Node(ContainerdNode):
    """Pods are named as in their manifests, without the node's suffix."""

    agent: Process

    def load_images(self) -> None:
        super().load_images()
        images.load([images.BUSYBOX], ["sh"])

    # Processes

    def start_agent(
        self,
        config: Json | None = None,
        flags: Sequence[str] = (),
        program: Path = BUILD / "podloop",
        env: dict[str, str] | None = None,
    ) -> None:
        """`config` overrides whole top-level fields of the KubeletConfiguration."""
        (SCRATCH / "config.json").write_text(json.dumps(AGENT_CONFIG | (config or {})))
        self._agent_command = ([str(program), f"--config={SCRATCH}/config.json", *flags], env)
        self.start_agent_again()

    def start_agent_again(self) -> None:
        """With the configuration and flags that it last had."""
        self.agent = self.spawn("agent", *self._agent_command)

        def serving() -> str:
            assert self.agent.poll() is None, f"the agent exited with {self.agent.returncode}: {self.log()[-2000:]}"
            return get(f"{READ_ONLY_URL}/pods")

        until("the agent serves /pods", serving, step=0.005)

    def stop_agent(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.agent.send_signal(how)
        return self.agent.wait(30)

    def restart_agent(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.stop_agent(how)
        self.start_agent_again()

    def power_cut(self) -> None:
        """Kills the agent, containerd and every container, drops the pods' mounts, and brings containerd back."""
        self.stop_agent(signal.SIGKILL)
        pids = self.tasks().values()
        self.containerd.kill()
        self.containerd.wait()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        until("the containers end", lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids))
        for mount in reversed(sh("findmnt --raw --noheadings --output TARGET").splitlines()):
            if mount.startswith("/var/lib/kubelet/pods/"):
                subprocess.run(["umount", "--lazy", mount], check=False)
        self.start_containerd()

    def podloopctl(self, *words: str, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BUILD / "podloopctl", *words], capture_output=True, text=True, timeout=timeout)

    # Manifests

    def put(self, manifest: Json) -> None:
        self.put_file(manifest["metadata"]["name"] + ".json", json.dumps(manifest))

    def put_file(self, name: str, content: str | bytes) -> None:
        """Places a whole file at once, as a configuration manager does."""
        draft = MANIFESTS.parent / f"draft-{name}"
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.rename(MANIFESTS / name)

    def remove(self, name: str) -> None:
        (MANIFESTS / f"{name}.json").unlink()

    def output(self, manifest: Json) -> list[str]:
        """Runs a pod whose script is a report(), and returns its lines."""
        name = manifest["metadata"]["name"]
        self.put(manifest)
        return until(f"{name} writes its report", lambda: lines(name))

    # What the agent says

    def pods(self) -> dict[str, Json]:
        items = json.loads(get(f"{READ_ONLY_URL}/pods"))["items"] or []
        return {pod["metadata"]["name"].removesuffix(f"-{self.name}"): pod for pod in items}

    def pod(self, name: str) -> Json:
        return self.pods()[name]

    def container(self, pod: str, name: str = "app") -> Json:
        status = self.pod(pod)["status"]
        entries: list[Json] = status["containerStatuses"] + status.get("initContainerStatuses", [])
        return {entry["name"]: entry for entry in entries}[name]

    def container_id(self, pod: str, name: str = "app") -> str:
        return str(self.container(pod, name)["containerID"]).removeprefix("containerd://")

    def await_ready(self, name: str, timeout: float = 60) -> Json:
        return until(f"{name} is Ready", lambda: pod if is_ready(pod := self.pod(name)) else None, timeout)

    def await_phase(self, name: str, phase: str, timeout: float = 60) -> Json:
        def reached() -> Json | None:
            return pod if (pod := self.pod(name))["status"]["phase"] == phase else None

        return until(f"{name} is {phase}", reached, timeout)

    def await_waiting(self, pod: str, *reasons: str, name: str = "app", timeout: float = 60) -> Json:
        """The container's status, once it waits for one of `reasons`."""

        def waiting() -> Json | None:
            return status if (status := self.container(pod, name))["state"]["waiting"]["reason"] in reasons else None

        return until(f"{pod} waits with {' or '.join(reasons)}", waiting, timeout)

    # What containerd says

    def tasks(self) -> dict[str, int]:
        """The process id of each running sandbox and container."""
        rows = [line.split() for line in sh("ctr -n k8s.io tasks ls").splitlines()[1:]]
        return {row[0]: int(row[1]) for row in rows if row[2] == "RUNNING"}

    def runtime_ids(self, pod: str) -> list[str]:
        """Every sandbox and container of a static pod, running or not."""
        label = f'labels."io.kubernetes.pod.name"=={pod}-{self.name}'
        return sh(f"ctr -n k8s.io containers ls -q '{label}'").split()

    def running(self, pod: str) -> set[str]:
        return set(self.runtime_ids(pod)) & set(self.tasks())

    def pid(self, pod: str, name: str = "app") -> int:
        return self.tasks()[self.container_id(pod, name)]
