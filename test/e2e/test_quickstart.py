"""The README's first command and the blocks of getting-started.md, on the programs that are already built."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import BUILD, get, sh, until

QUICKSTART = Path(__file__).parents[2] / "packaging/quickstart"
GUIDE = Path(__file__).parents[2] / "docs/start/getting-started.md"


@contextlib.contextmanager
def quickstart(tmp_path, *command):
    """Yields its output so far. Afterwards, nothing may be left."""
    output = tmp_path / "output"
    with output.open("w") as file:
        env = os.environ | {"PODLOOP_BUILD": str(BUILD)}
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env)
    try:
        until("it runs or ends", lambda: "Ctrl-C" in output.read_text() or process.poll() is not None, 180)
        text = output.read_text()
        assert re.search(r"web-demo +1/1 +Running", text), text
        yield text
    finally:
        process.send_signal(signal.SIGINT)
        status = process.wait(60)
    assert status == 0, output.read_text()
    folder = Path(re.search(r"Manifests +(\S+)", text)[1]).parent
    assert not folder.exists()
    assert str(folder) not in sh("ps -eww -o args")


class Terminal:
    """The user's other terminal, with the lines that the quick start says to paste first."""

    def __init__(self, folder, text):
        self.folder = folder
        self.shell = subprocess.Popen(
            ["bash", "-O", "expand_aliases"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            text=True, cwd=folder, env=os.environ | {"TMPDIR": str(folder)},
        )
        self.paste("\n".join(re.findall(r"^  (alias .*|shop=.*)$", text, re.M)))

    def paste(self, block, failing=()):
        """Returns the output. Only the podloopctl commands in `failing` may fail, and they must."""
        (self.folder / "block").write_text(f"trap 'echo \"FAILED $? $BASH_COMMAND\"' ERR\n{block}\ntrap - ERR\n")
        print("source ./block < /dev/null; echo; echo PASTED", file=self.shell.stdin, flush=True)
        output = ""
        while (line := self.shell.stdout.readline()) != "PASTED\n":
            assert line, f"the shell has ended: {output}"
            output += line
        print(block, output, sep="\n")
        assert re.findall(r"FAILED (\d+) (?:.*podloopctl (\w+))?", output) == [("1", word) for word in failing], output
        return output

    def close(self):
        self.shell.communicate(timeout=60)


def guide_blocks():
    """Each shell block after the one that runs the quick start."""
    first, *others = re.findall(r"^```sh\n(.*?)^```", GUIDE.read_text(), re.M | re.S)
    assert first == "packaging/quickstart\n"
    return others


def follow_the_guide(terminal):
    call, release, bad, evidence, mend, roll_back, typo, break_probe, mend_probe, more = guide_blocks()
    output = terminal.paste(call)
    assert "Hello from api-" in output and output.count("listening on") == 2 and "All is well" in output
    output = terminal.paste(release, failing=["diff"])
    assert "Deployment default/api would roll" in output and "Welcome from api-" in output
    output = terminal.paste(bad, failing=["apply"])
    assert "port closed" in output and re.findall(r"^ +\d+ (\S+)$", output, re.M) == ["Welcome"]
    assert "listening on 127.0.0.1" in terminal.paste(evidence)
    assert "Goodbye from api-" in terminal.paste(mend)
    assert "Welcome from api-" in terminal.paste(roll_back)
    output = terminal.paste(typo, failing=["apply"])
    assert re.search(r"api.yaml:\d+: .*contaners", output) and "Welcome from api-" in output
    terminal.paste(break_probe)
    until("why names the probe's answer", lambda: "404" in terminal.paste("podloopctl why web"), step=0.5)
    terminal.paste(mend_probe)
    output = terminal.paste(more)
    assert "CronJob" in output and "claims/default/reports" in output


def test_each_block_of_the_guide_works_on_it_and_it_leaves_nothing(real_containers, tmp_path):
    def links():
        return sh("ip -brief link")

    before = links()
    # Nothing else of the checkout is within this copy's reach.
    copy = shutil.copytree(QUICKSTART.parent, tmp_path / "checkout/packaging")
    with quickstart(tmp_path, copy / "quickstart") as text, contextlib.closing(Terminal(copy.parent, text)) as terminal:
        assert "fake" not in text and links() == before
        assert "web-demo" in get(re.search(r"Debug page +(\S+)", text)[1] + "v1/pods")
        follow_the_guide(terminal)


def test_it_runs_on_the_fake_runtime_without_root(tmp_path):
    with quickstart(tmp_path, QUICKSTART, "--fake") as text, contextlib.closing(Terminal(tmp_path, text)) as terminal:
        assert "httpd" in terminal.paste("podloopctl describe web")


def test_it_fails_and_says_why_where_containers_cannot_run(real_containers):
    command = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin", QUICKSTART]
    env = os.environ | {"PODLOOP_BUILD": str(BUILD)}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env, timeout=60)
    assert done.returncode == 1
    assert re.search("Containers cannot run here.*unshare", done.stderr)
    assert "Ready" not in done.stdout
