"""The debug page in headless Chromium, on the fake runtime. It needs no root."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from browser import Browser
from harness import BUILD, get, until

MARKUP = "<img/src=x/onerror=document.title='run'><b>bold</b>"


class Agent:
    def __init__(self, folder):
        self.manifests = folder / "manifests"
        self.manifests.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as spare:
            address = f"127.0.0.1:{spare.getsockname()[1]}"
        self.url = f"http://{address}/"
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "staticPodPath": str(self.manifests), "podLogsDir": f"{folder}/logs",
            "containerRuntimeEndpoint": f"unix://{folder}/cri.sock", "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [], "failSwapOn": False, "oomScoreAdj": 0, "healthzPort": 0,
            "enableServer": False, "maxPods": 250, "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "1Mi"}, "registryPullQPS": 0, "makeIPTablesUtilChains": False,
        }
        (folder / "config.json").write_text(json.dumps(config))
        self.runtime = subprocess.Popen([BUILD / "podloop-fakecri", "--socket", folder / "cri.sock"])
        self.process = subprocess.Popen([
            BUILD / "podloop", f"--config={folder}/config.json", f"--root-dir={folder}/state", "--log-level=error",
            f"--container-logs-dir={folder}/links", f"--debug-socket={folder}/debug.sock",
            f"--debug-address={address}", "--hostname-override=edge-01",
        ])

    def put(self, name, behaviour="", **fields):
        probe = {"exec": {"command": ["check"]}, "periodSeconds": 30, "timeoutSeconds": 30}
        app = {"name": "app", "image": f"shop.test/{name}:1.4", "readinessProbe": probe,
               "env": [{"name": "TOKEN", "value": "hunter2"}]}
        metadata = {"name": name, "annotations": {"fakecri/behaviour": behaviour}}
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [app | fields]}}
        (self.manifests / f"{name}.json").write_text(json.dumps(manifest))

    def close(self):
        for process in (self.process, self.runtime):
            process.terminate()
            process.wait()


@pytest.fixture
def agent(tmp_path_factory):
    agent = Agent(tmp_path_factory.mktemp("page"))
    try:
        until("the page is served", lambda: get(agent.url))
        yield agent
    finally:
        agent.close()


@pytest.fixture
def browser(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not installed")
    browser = Browser(program, tmp_path)
    yield browser
    browser.close()


def test_the_page_follows_the_node_and_text_stays_text(agent, browser):
    def shows(selector, words):
        def seen():
            if words not in (text := browser.text(selector)):
                raise LookupError(text)
            return True

        until(f"{selector} shows {words}", seen, 120, step=0.2)

    def count(selector):
        return browser.evaluate(f"document.querySelectorAll({selector!r}).length")

    browser.look("light")
    browser.call("Page.navigate", url=agent.url)
    shows("#empty", "No pods yet")
    shows("#loop", "readiness")

    for number in range(109):
        agent.put(f"till-{number}")
    probe = {"exec": {"command": ["check", "--password=hunter2"]}, "periodSeconds": 1, "timeoutSeconds": 30}
    agent.put("rude", f"exec-code=1 exec-output={MARKUP}", readinessProbe=probe)
    (agent.manifests / "<i>odd.yaml").write_text(f'apiVersion: v1\nkind: Pod\n"{MARKUP}": 1\n')
    shows("#totals", "109ready")
    until("every pod is listed", lambda: count("#pods tbody tr") == count("#tiles a") == 110)
    shows("#pods tbody tr", "rude")
    shows("#detail .finding", MARKUP)
    shows("#problems", "<i>odd.yaml")
    until("the strip shows a failure", lambda: count("#detail .strip .failure"))
    assert count("main img") == count("#problems i") == 0 and browser.evaluate("document.title") == "edge-01 · podloop"
    assert "hunter2" not in browser.evaluate("document.documentElement.outerHTML") + get(agent.url + "v1/events")

    browser.evaluate("document.querySelector('#pods tbody tr:last-child td:last-child').click()")
    shows("#detail h2", "till-108")
    shows("#detail .timeline", "StartContainer")
    browser.evaluate("document.querySelector('#filter').focus()")
    browser.call("Input.insertText", text="till-10")
    assert count("#pods tbody tr") == 10

    background = "getComputedStyle(document.body).backgroundColor"
    light = browser.evaluate(background)
    browser.look("dark", width=420)
    until("it is dark", lambda: browser.evaluate(background) != light)
    until("it fits a phone", lambda: browser.evaluate("document.documentElement.scrollWidth") <= 420)

    heard = [(event["method"], event["params"]) for event in browser.events]
    urls = [params["request"]["url"] for method, params in heard if method == "Network.requestWillBeSent"]
    assert urls and all(url.startswith(agent.url) for url in urls)
    assert not [params for method, params in heard if method in ("Log.entryAdded", "Runtime.exceptionThrown")]
    agent.process.terminate()
    shows("#link", "does not answer")
