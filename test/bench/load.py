"""Probed pods, a target for their probes, and the node that they run on."""

import contextlib
import selectors
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from harness import NODE_IP, Json, Node, container, is_ready, isolate, pod, until, why_unavailable


class ProbeTarget:
    """Answers 200 to everything and counts, at a small share of what a full HTTP server would take from the agent."""

    def __init__(self) -> None:
        self.answered = 0
        self._listener = socket.create_server((NODE_IP, 0), backlog=1024)
        threading.Thread(target=self._serve, daemon=True).start()

    def probe(self, **fields: int) -> Json:
        return {"httpGet": {"host": NODE_IP, "port": self._listener.getsockname()[1]}} | fields

    def _serve(self) -> None:
        selector = selectors.DefaultSelector()
        selector.register(self._listener, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.fileobj is self._listener:
                    client = self._listener.accept()[0]
                    selector.register(client, selectors.EVENT_READ, client)
                    continue
                selector.unregister(key.data)
                with key.data as client, contextlib.suppress(OSError):
                    if client.recv(4096):
                        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                        self.answered += 1


def probed_pods(count: int, probe: Json) -> list[Json]:
    """Each has `probe` twice: for readiness and for liveness."""
    app = container(command=["sleep", "inf"], readinessProbe=probe, livenessProbe=probe)
    return [pod(f"steady{index}", app) for index in range(count)]


def await_all_ready(node: Node, count: int, step: float = 1) -> None:
    until(f"{count} pods are Ready", lambda: sum(map(is_ready, node.pods().values())) == count, 600, step)


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def require_rate(answered: int, seconds: float, due: float) -> None:
    """An agent must not look cheap by probing less than it was asked to."""
    rate = answered / seconds
    require(abs(rate - due) <= due / 10, f"{rate:.1f} probes a second arrived, where {due:g} are due")


def prepare(*programs: Path) -> None:
    """Ends with the reason if nothing can be measured here, and otherwise starts this program over in isolation."""
    if reason := why_unavailable():
        sys.exit(reason)
    for program in programs:
        if not program.is_file():
            sys.exit(f"there is no program at {program}; see --help")
    isolate()


@contextlib.contextmanager
def fresh_node(lean: bool = False) -> Iterator[Node]:
    """Its logs are kept if the work fails."""
    logs = Path(tempfile.mkdtemp(prefix="podloop-bench-"))
    try:
        with contextlib.closing(Node(logs, lean=lean)) as node:
            yield node
    except AssertionError as failure:
        sys.exit(f"FAILED: {failure}\nThe logs are in {logs}")
    shutil.rmtree(logs)
