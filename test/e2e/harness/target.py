"""Something on the node for probes and hooks to call."""

import http.server
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from throwaway.machine import NODE_IP, SCRATCH
from throwaway.tools import sh

from .manifests import Json


class Request(NamedTuple):
    at: float
    path: str
    headers: dict[str, str]  # Names in lower case.


class _Handler(http.server.BaseHTTPRequestHandler):
    server: "Target"

    def do_GET(self) -> None:
        sent = {key.lower(): value for key, value in self.headers.items()}
        self.server.requests.append(Request(time.monotonic(), self.path, sent))
        status, headers = self.server.answer(self.path)
        self.send_response(status)
        for key, value in ({"Content-Length": "0"} | headers).items():
            self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class Target(http.server.ThreadingHTTPServer):
    """An HTTP server that records its requests. Replace `answer` to choose the status and headers for a path."""

    request_queue_size = 512

    def __init__(self, tls: bool = False) -> None:
        super().__init__((NODE_IP, 0), _Handler)
        self.port = self.server_address[1]
        self.requests: list[Request] = []
        self.answer: Callable[[str], tuple[int, dict[str, str]]] = lambda path: (200, {})
        if tls:
            pem = SCRATCH / f"target-{self.port}.pem"
            key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"
            sh(f"openssl req -x509 {key} -nodes -subj /CN=unrelated -keyout {pem} -out {pem}")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """Probes hang up early by design."""

    def http_get(self, **fields: Any) -> Json:
        return {"host": NODE_IP, "port": self.port} | fields
