"""The README's first command, on the programs that are already built."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import BUILD, get, sh, until

QUICKSTART = Path(__file__).parents[2] / "packaging/quickstart"


@contextlib.contextmanager
def quickstart(tmp_path, *command):
    """Yields its output so far and the podloopctl that it recommends. Afterwards, nothing may be left."""
    output = tmp_path / "output"
    with output.open("w") as file:
        env = os.environ | {"PODLOOP_BUILD": str(BUILD)}
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env)
    try:
        until("it runs or ends", lambda: "Ctrl-C" in output.read_text() or process.poll() is not None, 180)
        text = output.read_text()
        assert re.search(r"web-demo +1/1 +Running", text), text
        yield text, re.search(r"alias podloopctl='(?:sudo )?(.*)'", text)[1]
    finally:
        process.send_signal(signal.SIGINT)
        status = process.wait(60)
    assert status == 0, output.read_text()
    folder = Path(re.search(r"Manifests +(\S+)", text)[1]).parent
    assert not folder.exists()
    assert str(folder) not in sh("ps -eww -o args")


def test_it_runs_a_real_pod_and_leaves_nothing(real_containers, tmp_path):
    def links():
        return sh("ip -brief link")

    before = links()
    # Nothing else of the checkout is within this copy's reach.
    copy = shutil.copytree(QUICKSTART.parent, tmp_path / "checkout/packaging")
    with quickstart(tmp_path, copy / "quickstart") as (text, podloopctl):
        assert "fake" not in text and links() == before
        assert "web-demo" in get(re.search(r"Debug page +(\S+)", text)[1] + "v1/pods")
        sh(f"{podloopctl} exec web -- rm /www/ready")
        until("why names the probe's answer", lambda: "404" in sh(f"{podloopctl} why web"), step=0.5)


def test_it_runs_on_the_fake_runtime_without_root(tmp_path):
    with quickstart(tmp_path, QUICKSTART, "--fake") as (text, podloopctl):
        assert "httpd" in sh(f"{podloopctl} describe web")


def test_it_fails_and_says_why_where_containers_cannot_run(real_containers):
    command = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin", QUICKSTART]
    env = os.environ | {"PODLOOP_BUILD": str(BUILD)}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env, timeout=60)
    assert done.returncode == 1
    assert re.search("Containers cannot run here.*unshare", done.stderr)
    assert "Ready" not in done.stdout
