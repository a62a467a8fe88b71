"""The quick start's node: podloop and an example pod, on a private containerd or, if asked, on the fake runtime.

The node lives in a child process, which cleans up when its standard input closes. So it does however this one ends.
"""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from throwaway import images
from throwaway.machine import isolate, why_unavailable
from throwaway.node import AGENT_CONFIG, BUILD, ContainerdNode, Json
from throwaway.tools import until

HERE = Path(__file__).resolve().parent
EXAMPLE_IMAGE = "busybox:1.36"
PAGE_PORT = 10280


def listen_on_loopback() -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", PAGE_PORT))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


def relay(outside: socket.socket, port: int) -> None:
    with outside, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as inside:
        while True:
            for source in select.select([outside, inside], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (inside if source is outside else outside).sendall(data)


def forward(listener: socket.socket, port: int) -> None:
    """Passes connections from the real machine's loopback to the same port on the node's."""
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0], port), daemon=True).start()


class Demo:
    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.cleanup = folder, cleanup
        self.manifests = folder / "manifests"
        self.manifests.mkdir()
        self.listener = listen_on_loopback()
        self.port: int = self.listener.getsockname()[1]
        self.podloopctl = [str(BUILD / "podloopctl"), f"--socket={folder}/podloop.sock"]

    def spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with open(self.folder / f"{program}.log", "ab") as log:
            child = subprocess.Popen([BUILD / program, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.cleanup.callback(child.wait)
        self.cleanup.callback(child.kill)
        return child

    def start_agent(self, config: Json, *flags: str) -> None:
        local = {"staticPodPath": str(self.manifests), "readOnlyPort": 0, "healthzPort": 0, "enableServer": False}
        (self.folder / "config.json").write_text(json.dumps(AGENT_CONFIG | local | config))
        self.agent = self.spawn(
            "podloop", f"--config={self.folder}/config.json", f"--debug-socket={self.folder}/podloop.sock",
            f"--debug-address=127.0.0.1:{self.port}", "--hostname-override=demo", *flags,
        )
        until("podloop starts", lambda: (self.folder / "podloop.sock").exists() or self.agent.poll() is not None)

    def start_on_containerd(self) -> None:
        print("Starting a private containerd in throw-away namespaces, with an image made from this machine's busybox.")
        self.cleanup.callback(ContainerdNode(self.folder).close)
        images.load([EXAMPLE_IMAGE], ["sh"])
        threading.Thread(target=forward, args=(self.listener, self.port), daemon=True).start()
        shutil.copy(HERE.parent / "examples/web.yaml", self.manifests)
        self.start_agent({})

    def start_on_fake(self) -> None:
        self.listener.close()
        self.spawn("podloop-fakecri", "--socket", f"{self.folder}/cri.sock")
        shutil.copy(HERE / "web.yaml", self.manifests)
        config = {
            "containerRuntimeEndpoint": f"unix://{self.folder}/cri.sock",
            "podLogsDir": f"{self.folder}/logs",
            "cgroupsPerQOS": False,
            "makeIPTablesUtilChains": False,
        }
        # As root, the agent makes its folder a mount.
        self.cleanup.callback(lambda: subprocess.run(["umount", "-l", self.folder / "state"], capture_output=True))
        self.start_agent(config, f"--root-dir={self.folder}/state", f"--container-logs-dir={self.folder}/links")

    def ask(self, *words: str) -> bool:
        print(f"\n$ podloopctl {' '.join(words)}")
        return subprocess.run([*self.podloopctl, *words], stdin=subprocess.DEVNULL).returncode == 0

    def show(self, real: bool) -> bool:
        if not (self.ask("wait", "web", "--timeout", "90s") and self.ask("pods", "-o", "wide")):
            print((self.folder / "podloop.log").read_text(errors="replace"), file=sys.stderr)
            return False
        sudo = "sudo " if "SUDO_USER" in os.environ else ""
        fault = "podloopctl exec web -- rm /www/ready" if real else "podloopctl restart web"
        print(f"""
The pod is Ready. In another terminal:

  alias podloopctl='{sudo}{" ".join(self.podloopctl)}'
  podloopctl describe web
  {fault}
  podloopctl why web

  Debug page  http://127.0.0.1:{self.port}/
  Manifests   {self.manifests}   (edit web.yaml, or add a file)
  Agent log   {self.folder}/podloop.log

Ctrl-C stops the node and removes all of it.""")
        return True


def run_node(real: bool) -> int:
    if real:
        isolate()
    with contextlib.ExitStack() as cleanup:
        demo = Demo(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="podloop-demo-"))), cleanup)
        try:
            demo.start_on_containerd() if real else demo.start_on_fake()
        except (AssertionError, OSError, RuntimeError, subprocess.SubprocessError) as error:
            print(f"The node did not start: {error}", file=sys.stderr)
            for log in demo.folder.glob("*.log"):
                print(f"The end of {log.name}:\n{log.read_text(errors='replace')[-2000:]}", file=sys.stderr)
            return 1
        if not demo.show(real):
            return 1
        sys.stdin.read()
    return 0


def supervise(runtime: str) -> int:
    """Runs a node until it fails or a signal comes."""
    command = [sys.executable, "-B", "-u", __file__, "--node", runtime]
    node = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def stop(*_: object) -> None:
        assert node.stdin
        node.stdin.close()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    status = node.wait()
    if status == 0:
        print("\nThe node is gone.")
    return status


def main() -> int:
    if sys.argv[1:2] == ["--node"]:
        return run_node(sys.argv[2] == "containerd")
    if "--fake" in sys.argv:
        print("Using the fake runtime, which runs no containers.")
        return supervise("fake")
    if obstacle := why_unavailable():
        print(f"Containers cannot run here: {obstacle}", file=sys.stderr)
        print("To look around without them: packaging/quickstart --fake", file=sys.stderr)
        return 1
    return supervise("containerd")


if __name__ == "__main__":
    sys.exit(main())
