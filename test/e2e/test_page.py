"""The debug page in headless Chromium. The first test is on the fake runtime, and needs no root."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from browser import Browser
from harness import BUILD, IDLE, NODE_IP, container, fast, file_exists, get, pod, shared, until
from throwaway.machine import SCRATCH

MARKUP = "<img/src=x/onerror=document.title='run'><b>bold</b>"
NODE_PAGE = "http://127.0.0.1:10280/"


class Page(Browser):
    def shows(self, selector, words=""):
        def seen():
            if words not in (text := self.text(selector)) or not text:
                raise LookupError(text)
            return True

        until(f"{selector} shows {words}", seen, 120, step=0.2)

    def visit(self, url):
        """Chromium drops its requests when a network interface comes or goes, as a pod's does."""
        def loaded():
            if self.text("#link") == "live":
                return True
            if self.evaluate("document.readyState == 'complete' && !document.querySelector('#link')") or any(
                    it["type"] in ("Script", "Stylesheet") for it in self.heard("Network.loadingFailed")):
                self.events.clear()
                self.call("Page.navigate", url=url)
            return False

        self.look("light")
        until("the page is live", loaded, 120, step=0.5)

    def await_refresh(self):
        def rounds():
            self.evaluate("0")
            return sum(url.endswith("/v1/node") for url in self.requests())

        before = rounds()
        until("the page has been drawn again", lambda: rounds() >= before + 2, 120, step=0.2)

    def requests(self):
        return [it["params"]["request"]["url"] for it in self.events if it["method"] == "Network.requestWillBeSent"]

    def heard(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]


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
    browser = Page(program, tmp_path)
    yield browser
    print(browser.text("body")[:3000], *browser.heard("Log.entryAdded", "Runtime.exceptionThrown")[:5], sep="\n")
    browser.close()


@pytest.fixture(scope="module")
def module_node(make_module_node):
    node = make_module_node()
    node.start_agent(flags=[f"--apps-dir={SCRATCH}/apps", "--debug-address=127.0.0.1:10280"])
    return node


def test_the_page_follows_a_full_node_and_text_stays_text(agent, browser):
    shows, count = browser.shows, browser.count
    browser.look("light")
    browser.call("Network.setBlockedURLs", urls=["*/words.js"])
    browser.call("Page.navigate", url=agent.url)
    until("a script has failed to load", lambda: browser.text("#link") and browser.heard("Network.loadingFailed"))
    browser.call("Network.setBlockedURLs", urls=[])
    shows("#empty", "No pods yet")
    browser.events.clear()
    assert "readiness" not in browser.text("#loop")
    browser.click("#loop summary")
    shows("#loop", "readiness")

    for number in range(109):
        agent.put(f"till-{number}")
    probe = {"exec": {"command": ["check", "--password=hunter2"]}, "periodSeconds": 1, "timeoutSeconds": 30}
    agent.put("rude", f"exec-code=1 exec-output={MARKUP}", readinessProbe=probe)
    (agent.manifests / "<i>odd.yaml").write_text(f'apiVersion: v1\nkind: Pod\n"{MARKUP}": 1\n')
    shows("#totals", "109 ready")
    until("every pod is listed", lambda: count("tr.pod") == count("#tiles a") == 110)
    shows("tr.pod", "rude")
    shows("#detail .finding", MARKUP)
    shows("#detail .probe .ink.bad", MARKUP)
    shows("#problems", "<i>odd.yaml")
    assert count("main img") == count("#problems i") == 0 and browser.evaluate("document.title") == "edge-01 · podloop"
    assert "hunter2" not in browser.evaluate("document.documentElement.outerHTML") + get(agent.url + "v1/events")

    browser.click("tr.pod:last-child td:last-child")
    shows("#detail h2", "till-108")
    assert "Started" in browser.text("#detail") and "StartContainer" not in browser.text("#detail")
    browser.click("#detail summary")
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('tr.chosen a'))")
    browser.await_refresh()
    assert browser.evaluate("getSelection().toString()").strip() == "till-108"
    assert "StartContainer" in browser.text("#detail") and "readiness" in browser.text("#loop")

    browser.click("#groups summary")
    browser.evaluate("document.querySelector('#filter').focus()")
    browser.call("Input.insertText", text="till-10")
    assert count("[open] tr.pod") == 10

    background = "getComputedStyle(document.body).backgroundColor"
    light = browser.evaluate(background)
    browser.look("dark", width=390)
    until("it is dark", lambda: browser.evaluate(background) != light)
    until("it fits a phone", lambda: browser.evaluate("document.documentElement.scrollWidth") <= 390)
    browser.click("#close")
    assert browser.evaluate("getComputedStyle(document.querySelector('#detail')).display") == "none"

    assert browser.requests() and all(url.startswith(agent.url) for url in browser.requests())
    assert not browser.heard("Log.entryAdded", "Runtime.exceptionThrown")
    agent.process.terminate()
    shows("#outage", "does not answer")
    assert count("tr.pod") == 10


def test_what_is_past_or_minor_does_not_look_like_trouble(node, browser):
    def till(patience):
        app = container(readinessProbe=fast(exec=file_exists("open"), periodSeconds=4, failureThreshold=3))
        return pod("till", app, meta={"annotations": {"podloop.io/revert-after": patience}})

    shows, count = browser.shows, browser.count
    browser.visit(NODE_PAGE)
    node.put(till("5m"))
    shows("#detail .probe .ink.bad", "exit code 1")
    (shared("till") / "open").touch()
    node.await_ready("till")
    assert "it has passed since it last failed" in node.podloopctl("describe", "till").stdout
    shows("#detail .probe", "It has passed since it last failed")
    assert not count("#detail .bad, #detail .failure")

    broken = till("2s")
    broken["spec"]["containers"][0]["readinessProbe"]["exec"] = file_exists("never")
    node.put(broken)
    shows("tr.pod .pill.warn", "Reverted")
    shows("#detail .heading .pill.warn", "Reverted")
    shows("#detail .finding.warn", "was reverted")
    assert browser.text("#totals .warn") == "1 ready with a warning"
    assert count("#tiles a.warn") == 1 and not count("main .bad")

    service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n"
    node.put_file("a.yaml", service)
    node.put_file("b.yaml", service + "---\napiVersion: v1\nkind: Pod\nmetadata: {name: b}\nspec: {containers: 1}\n")
    shows("#problems summary", "2 warnings")
    assert browser.text("#problems .problem .pill") == "error"
    listed = node.podloopctl("manifests").stdout
    assert listed.index("\nerror") < listed.index("\nwarning")

    assert node.podloopctl("stop", "till").returncode == 0
    shows("tr.pod .pill.stopped", "Stopped")
    shows("#totals", "1 stopped")
    assert not browser.heard("Runtime.exceptionThrown")


def test_an_app_is_followed_through_a_release_and_a_revert(node, browser):
    def thing(version, kind, name, **spec):
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}

    def release(ready_file, deadline=600):
        web = container(script="echo in-the-log; " + IDLE, readinessProbe=fast(exec=file_exists(ready_file)),
                        env=[{"name": "TOKEN", "value": "hunter2"}])
        labels = {"tier": "web"}
        job = {"template": {"spec": pod("job", container(script="true"), restartPolicy="Never")["spec"]}}
        objects = [
            thing("apps/v1", "Deployment", "web", replicas=2, selector={"matchLabels": labels},
                  progressDeadlineSeconds=deadline,
                  template={"metadata": {"labels": labels}, "spec": pod("web", web)["spec"]}),
            thing("v1", "Service", "web", type="NodePort", selector=labels, ports=[{"port": 80, "nodePort": 30080}]),
            thing("batch/v1", "Job", "migrate", **job),
            thing("batch/v1", "CronJob", "leap", schedule="0 3 29 2 *", jobTemplate={"spec": job}),
        ]
        (folder / ".part").write_text("".join(f"---\n{json.dumps(each)}\n" for each in objects))
        (folder / ".part").rename(folder / "shop.yaml")

    shows, card = browser.shows, "[data-key='app:shop'].card"
    web = f"{card} [data-key='Deployment default/web']"
    folder = SCRATCH / "apps" / "shop"
    folder.mkdir(parents=True)
    (shared("web") / "1").touch()
    browser.visit(NODE_PAGE)
    release("1")
    node.put(pod("alone"))
    shows(f"{card} > summary .pill.good", "Ready")
    shows(f"{card} [data-key='Job default/migrate'] .workload", "succeeded")
    shows(f"{card} [data-key='CronJob default/leap']", "0 3 29 2 * · next in")
    shows(f"{card} .service", f"{NODE_IP}:30080")
    shows("[data-key='manifests'] tr.pod", "alone")
    shows(f"{web} td.memory", "Mi")
    shows(f"{card} > summary", "CPU")
    shows("#meters", "Memory")
    ips = [it["ips"][0] for it in json.loads(get(NODE_PAGE + "v1/pods?labelSelector=tier"))["items"]]
    assert len(ips) == 2 and all(f"{ip}:80" in browser.text(f"{card} .service") for ip in ips)

    release("2")
    shows(f"{card} > summary", "Rolling out")
    shows(f"{web} .workload", "1 of 2 pods updated")
    assert browser.evaluate(f"[...document.querySelectorAll({web + ' .bar i'!r})].map((it) => it.style.width)") == [
        "50%", "0%"]
    (shared("web") / "2").touch()
    shows(f"{card} > summary .pill.good", "Ready")

    release("never", deadline=5)
    shows(f"{card} > summary .pill.warn", "Reverted")
    shows(f"{card} .finding.warn", "Revision 3 has failed")
    assert "revision 2" in browser.text(f"{card} > summary")
    (folder / "<i>typo.yaml").write_text("kind: [")
    shows(f"{card} .problem", "<i>typo.yaml")
    told = "".join(get(f"{NODE_PAGE}v1/{route}") for route in ("apps", "apps/shop", "pods", "usage", "events?since=1h"))
    assert "hunter2" not in told and "in-the-log" not in told

    # The card stays closed while the app changes, and when the page is loaded again.
    browser.click(f"{card} > summary")
    assert node.podloopctl("stop", "app/shop").returncode == 0
    shows(f"{card}:not([open]) > summary .pill.stopped", "Stopped")
    browser.call("Page.navigate", url="about:blank")
    until("the page is left", lambda: not browser.count("#link"))
    browser.visit(NODE_PAGE)
    shows(f"{card}:not([open]) > summary .pill.stopped", "Stopped")
    assert not browser.heard("Runtime.exceptionThrown")
