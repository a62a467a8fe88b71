"""Apps as they ship, on Debian's nginx and Redis. PODLOOP_HELM names a folder whose bin/ holds helm."""

import contextlib
import os
import shutil
import string
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import BUILD, NODE_IP, get, images, sh, until

CHART = Path(__file__).parent / "charts/shop.yaml"
HELM = Path(os.environ.get("PODLOOP_HELM", "/nonexistent")).resolve() / "bin/helm"
REDIS_DATA = Path("/var/lib/podloop/claims/shop/data-redis-0/data")

# The layout of nginx's own image: a server on port 80, in a folder that a ConfigMap can replace.
NGINX_FILES = {
    "/etc/passwd": "root:x:0:0::/:/bin/sh\nnginx:x:101:101::/:/bin/false\n",
    "/etc/group": "root:x:0:\nnginx:x:101:\n",
    "/etc/nginx/nginx.conf": """
        daemon off; user nginx; pid /tmp/nginx.pid; error_log stderr;
        events {}
        http { access_log off; include /etc/nginx/conf.d/*.conf; }""",
    "/etc/nginx/conf.d/default.conf": "server { listen 80; root /www; }",
    "/var/lib/nginx/.keep": "",
}


class Chart(string.Template):
    delimiter = "@"


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def programs(*names):
    found = {name: shutil.which(name) for name in names}
    need(all(found.values()), f"not installed: {', '.join(name for name in names if not found[name])}")
    return {name: Path(path) for name, path in found.items()}


@pytest.fixture
def site(fresh_node):
    images.load(["e2e.test/nginx:1"], ["nginx"], programs("nginx"), files=NGINX_FILES)
    fresh_node.start_agent(flags=["--apps-dir=/etc/podloop/apps"])
    return fresh_node


def ctl(*words, text="", code=0):
    done = subprocess.run([BUILD / "podloopctl", *words], input=text, capture_output=True, text=True, timeout=180)
    print("$ podloopctl", *words, "\n" + done.stderr + done.stdout)
    assert done.returncode == code, done.stderr + done.stdout
    return done.stdout + done.stderr


def release(version, fault="", deadline=120, code=0):
    night = (time.gmtime().tm_hour + 12) % 24
    text = Chart(CHART.read_text()).substitute(VERSION=version, FAULT=fault, DEADLINE=deadline, NIGHT=night)
    return ctl("apply", "shop", "-f", "-", "--timeout", "150s", text=text, code=code)


def redis(*words):
    return ctl("exec", "shop/redis-0", "--", "redis-cli", "-e", *words).split()


def containers_of(node, app):
    pods = [pod for pod in node.pods().values() if pod["metadata"].get("labels", {}).get("app") == app]
    return {status.get("containerID") for pod in pods for status in pod["status"].get("containerStatuses", [])}


class Customers:
    """Three callers that keep ordering through nginx."""

    def __init__(self):
        self.orders, self.failures, self._latest = [], [], []
        self._closing = threading.Event()
        self._threads = [threading.Thread(target=self._order) for _ in range(3)]
        for thread in self._threads:
            thread.start()

    def _order(self):
        while not self._closing.wait(0.05):
            latest = self._latest
            try:
                code, configuration, number = get(f"http://{NODE_IP}/order").split()
                self.orders.append((code, configuration, int(number)))
                latest.append(code)
            except Exception as error:
                self.failures.append(repr(error))

    def next_versions(self):
        """Of the pods that take the orders which begin from now on."""
        self._latest = []
        until("30 more orders", lambda: self.failures or len(self._latest) >= 30)
        assert self.failures == []
        return set(self._latest)

    def close(self):
        self._closing.set()
        for thread in self._threads:
            thread.join()


def test_a_site_under_load_goes_through_a_release_a_bad_one_and_a_delete(site):
    images.load(["e2e.test/redis:1"], ["redis-server"], programs("redis-server", "redis-cli"))
    assert release("v1").count("Ingress") == 1
    untouched = {app: containers_of(site, app) for app in ("nginx", "redis")}

    with contextlib.closing(Customers()) as customers:
        assert customers.next_versions() == {"v1"}
        release("v2")
        assert customers.next_versions() == {"v2"}
        good = containers_of(site, "api")
        said = release("v3", fault="echo no such column: price; exit 3", deadline=12, code=1)
        assert "no such column: price" in said
        assert customers.next_versions() == {"v2"}
        until("only the good pods are left", lambda: len(left := containers_of(site, "api")) == 2 and left <= good)

    assert customers.failures == []
    assert {(code, configuration) for code, configuration, _ in customers.orders} == {("v1", "v1"), ("v2", "v2")}
    orders = len(customers.orders)
    assert sorted(number for _, _, number in customers.orders) == list(range(1, orders + 1))
    assert {app: containers_of(site, app) for app in untouched} == untouched
    assert redis("lrange", "migrations", "0", "-1") == ["v1", "v2", "v3"]
    assert "open-sesame" not in said + ctl("history", "shop") + ctl("why", "shop") + site.log()

    assert "data-redis-0" in ctl("delete", "shop")
    assert site.pods() == {}
    assert {file.stat().st_uid for file in REDIS_DATA.rglob("*")} == {999}
    release("v4")
    assert get(f"http://{NODE_IP}/order").split() == ["v4", "v4", str(orders + 1)]
    until("the minutely job has run", lambda: redis("get", "minutes"), 120, step=1)
    assert redis("llen", "nights") == ["0"], "a release has fired the nightly job"


def test_the_output_of_helm_create_runs_with_only_its_image_changed(site, tmp_path):
    need(HELM.exists(), "PODLOOP_HELM does not name a folder with helm in bin/")
    said = sh(f"""cd {tmp_path}; export HOME=$PWD PATH={HELM.parent}:{BUILD}:$PATH; helm create chart &&
        helm template shop ./chart --set image.repository=e2e.test/nginx --set-string image.tag=1 |
        podloopctl apply shop -f - --timeout 100s 2>&1""")
    print(said)
    assert "warning" not in said.lower()
    (name,) = site.pods()  # The chart's test pod does not run.
    assert "Server: nginx" in ctl("exec", name, "--", "wget", "-SO-", "http://shop-chart:80")
