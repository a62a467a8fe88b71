"""A job on real containerd runs once, though the agent dies in its start."""

import os
import shutil
import signal

import pytest
from harness import container, lines, pod, until


@pytest.mark.parametrize("policy, how", [("Never", signal.SIGKILL), ("OnFailure", signal.SIGTERM)])
def test_the_agent_dies_after_the_process_has_begun_and_before_the_runtime_answers(
    make_node, tmp_path, monkeypatch, policy, how
):
    # The first start is the sandbox's. Each later one is held once its process has begun.
    runc = tmp_path / "runc"
    runc.write_text(f"""#!/bin/sh
{shutil.which("runc")} "$@" || exit
case " $* " in *" start "*) ;; *) exit 0 ;; esac
mkdir {tmp_path}/sandbox 2>/dev/null && exit 0
touch {tmp_path}/held
until test -e {tmp_path}/go; do sleep 0.05; done
""")
    runc.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    node = make_node()
    node.start_agent()
    node.put(pod("job", container(script="echo ran >> /shared/out"), restartPolicy=policy))
    until("the start is held", (tmp_path / "held").exists)
    node.agent.send_signal(how)
    until("the agent has heard", lambda: node.agent.poll() is not None or "stopping" in node.log())
    (tmp_path / "go").touch()
    node.agent.wait(60)
    node.start_agent_again()
    node.await_phase("job", "Succeeded")
    assert (lines("job"), node.container("job")["restartCount"]) == (["ran"], 0)
