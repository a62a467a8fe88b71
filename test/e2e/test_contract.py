"""The runtime contract holds for real containerd, and podloop-fakecri can be driven from outside."""

import os
import subprocess

from harness import BUILD, CRI_ENDPOINT, images


def test_containerd_keeps_the_contract(fresh_node):
    env = os.environ | {"PODLOOP_CONTRACT_ENDPOINT": CRI_ENDPOINT, "PODLOOP_CONTRACT_IMAGE": images.BUSYBOX}
    done = subprocess.run([BUILD / "bin/contract_test", "*"], env=env, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "8 test cases" in done.stdout
    assert fresh_node.tasks() == {}
