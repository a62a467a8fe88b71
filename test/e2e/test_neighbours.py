"""What other programs on and around a node count on: a proxy, and the plugins' folders."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import NODE_IP, Target, container, fast, pod, sh


def test_the_manifest_url_goes_through_the_proxy_and_probes_do_not(fresh_node):
    node = fresh_node
    manifest = json.dumps(pod("web", container(readinessProbe=fast(httpGet=Target().http_get())))).encode()
    asked = set()

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(manifest)

    # Nothing listens there, so only the proxy can answer.
    url = f"http://{NODE_IP}:1/pods"
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            address = f"http://ann:hunter2@127.0.0.1:{proxy.server_port}"
            node.start_agent({"staticPodURL": url}, ["--v=4"], env={"http_proxy": address})
            node.await_ready("web")
        finally:
            proxy.shutdown()
    assert asked == {(url, "Basic YW5uOmh1bnRlcjI=")}
    assert "hunter2" not in node.log()


def test_the_plugin_folders_are_made_on_a_shared_mount(fresh_node):
    fresh_node.start_agent()
    for name in ("plugins", "plugins_registry", "pod-resources", "device-plugins"):
        assert Path("/var/lib/kubelet", name).is_dir()
    assert "shared" in sh("findmnt --noheadings --output PROPAGATION --target /var/lib/kubelet")
