"""The quick start's node: podloop and the examples, on a private containerd or, if asked, on the fake runtime.

The node lives in a child process, which cleans up when its standard input closes. So it does however this one ends.
"""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from throwaway import images
from throwaway.machine import NODE_IP, isolate, why_unavailable
from throwaway.node import AGENT_CONFIG, BUILD, ContainerdNode, Json
from throwaway.tools import until

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
EXAMPLE_IMAGE = "busybox:1.36"
PAGE_PORT = 10280
SHOP_PORT = 8080


def listen_on_loopback(preferred_port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", preferred_port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


def relay(outside: socket.socket, address: tuple[str, int]) -> None:
    with outside, contextlib.suppress(OSError), socket.create_connection(address) as inside:
        while True:
            for source in select.select([outside, inside], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (inside if source is outside else outside).sendall(data)


def forward(listener: socket.socket, address: tuple[str, int]) -> None:
    """Passes connections from the real machine's loopback to an address on the node."""
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0], address), daemon=True).start()


class Demo:
    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.cleanup = folder, cleanup
        self.manifests = folder / "manifests"
        self.manifests.mkdir()
        self.listener = listen_on_loopback(PAGE_PORT)
        self.port: int = self.listener.getsockname()[1]
        self.podloopctl = [str(BUILD / "podloopctl"), f"--socket={folder}/podloop.sock"]
        self.podloopctl_from_outside = self.podloopctl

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

    def start_on_containerd(self, outer_proc: int) -> None:
        print("Starting a private containerd in throw-away namespaces, with an image made from this machine's busybox.")
        shop = listen_on_loopback(SHOP_PORT)
        self.shop_url = f"http://127.0.0.1:{shop.getsockname()[1]}/"
        self.cleanup.callback(ContainerdNode(self.folder, lean=True).close)
        images.load([EXAMPLE_IMAGE], ["sh"])
        for listener, address in ((self.listener, ("127.0.0.1", self.port)), (shop, (NODE_IP, SHOP_PORT))):
            threading.Thread(target=forward, args=(listener, address), daemon=True).start()
        self.write_way_in(os.readlink("self", dir_fd=outer_proc))
        shutil.copy(EXAMPLES / "web.yaml", self.manifests)
        (self.folder / "apps").mkdir()
        self.start_agent({}, f"--apps-dir={self.folder}/apps")

    def write_way_in(self, pid: str) -> None:
        """podloopctl runs on the node, since `doctor` and `volumes` speak of the machine that they run on."""
        script = self.folder / "podloopctl"
        enter = f'nsenter --target {pid} --mount --net --uts --pid env --chdir="$PWD"'
        script.write_text(f'exec {enter} {shlex.join(self.podloopctl)} "$@"\n')
        self.podloopctl_from_outside = ["sh", str(script)]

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

    def show_shop(self) -> bool:
        apply = ("apply", "shop", "-f", os.path.relpath(EXAMPLES / "shop"), "--timeout", "90s")
        if not (self.ask(*apply) and self.ask("wait", "web", "--timeout", "90s") and self.ask("pods", "-o", "wide")):
            return False
        print(f"""
The app shop is Ready, beside web, a single pod from a manifest. In another terminal:

  {self.alias()}
  shop={self.shop_url}

Then call the app and look around. docs/start/getting-started.md goes on to a release and a revert.

  curl $shop
  podloopctl apps shop
  podloopctl doctor
""")
        self.show_places()
        return True

    def show_pod(self) -> bool:
        if not (self.ask("wait", "web", "--timeout", "90s") and self.ask("pods", "-o", "wide")):
            return False
        print(f"""
The pod is Ready. In another terminal:

  {self.alias()}
  podloopctl describe web
  podloopctl restart web
  podloopctl why web
""")
        self.show_places()
        return True

    def alias(self) -> str:
        sudo = ["sudo"] if "SUDO_USER" in os.environ else []
        return f"alias podloopctl={shlex.quote(shlex.join(sudo + self.podloopctl_from_outside))}"

    def show_places(self) -> None:
        print(f"  Debug page  http://127.0.0.1:{self.port}/")
        print(f"  Manifests   {self.manifests}   (edit web.yaml, or add a file)")
        print(f"  Agent log   {self.folder}/podloop.log")


def run_node(real: bool, outer_proc: int) -> int:
    if real:
        isolate()
    with contextlib.ExitStack() as cleanup:
        demo = Demo(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="podloop-demo-"))), cleanup)
        try:
            demo.start_on_containerd(outer_proc) if real else demo.start_on_fake()
        except (AssertionError, OSError, RuntimeError, subprocess.SubprocessError) as error:
            print(f"The node did not start: {error}", file=sys.stderr)
            for log in demo.folder.glob("*.log"):
                print(f"The end of {log.name}:\n{log.read_text(errors='replace')[-2000:]}", file=sys.stderr)
            return 1
        if not (demo.show_shop() if real else demo.show_pod()):
            print((demo.folder / "podloop.log").read_text(errors="replace"), file=sys.stderr)
            return 1
        print("\nCtrl-C stops the node and removes all of it.")
        sys.stdin.read()
    return 0


def supervise(runtime: str) -> int:
    """Runs a node until it fails or a signal comes."""
    # The node gets process ids of its own, and learns from this /proc which one it has on the real machine.
    proc = os.open("/proc", os.O_RDONLY)
    command = [sys.executable, "-B", "-u", __file__, "--node", runtime, str(proc)]
    node = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, pass_fds=[proc])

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
        return run_node(sys.argv[2] == "containerd", int(sys.argv[3]))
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
