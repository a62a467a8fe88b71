"""Shows that each rule of layers.py can fail."""

import subprocess
import sys

import pytest

import layers

SOUND = {
    "base/CMakeLists.txt": "podloop_library(base Boost::json)",
    "base/text.h": "#include <string>",
    "api/CMakeLists.txt": "podloop_library(api\n                base)  # podloop_library(api agent)",
    "api/pod.h": '#include "base/text.h"',
    "agent/CMakeLists.txt": "podloop_library(agent api)",
    "agent/agent.h": '#include "api/pod.h"\n#include "base/text.h"',
    "test/support/CMakeLists.txt": "podloop_library(test_support base)",
    "test/api/CMakeLists.txt": "podloop_test(api_test api)",
    "test/api/pod_test.cc": '#include "api/pod.h"\n#include "test/support/loop.h"',
    "test/fuzz/CMakeLists.txt": "target_link_libraries(${program} PRIVATE base ${links})",
    "test/fuzz/pod_fuzz.cc": '// Links: api\n#include "api/pod.h"',
    "packaging/quickstart": "test -e latest/file && pull podloop.test/pause",
}


def test_a_sound_tree_passes():
    assert layers.faults(SOUND) == []


@pytest.mark.parametrize("path, text, fault", [
    ("base/text.h", '\n#include "api/pod.h"', "base/text.h:2: includes api/pod.h"),
    ("base/text.h", "#include <api/pod.h>", "includes api/pod.h"),
    ("base/text.h", '#include "base/../api/pod.h"', "includes base/../api/pod.h"),
    ("base/text.h", '#include "base/net/url.h"', "includes base/net/url.h"),
    ("api/new/thing.cc", '#include "api/pod.h"', "api/new/CMakeLists.txt does not link"),
    ("test/api/pod_test.cc", '#include "agent/agent.h"', "includes agent/agent.h"),
    ("test/fuzz/text_fuzz.cc", '#include "api/pod.h"', "includes api/pod.h"),
    ("base/CMakeLists.txt", "podloop_library(base agent)", "in a cycle"),
    ("base/CMakeLists.txt", "podloop_library(base)\ntarget_link_libraries(base PRIVATE api)", "in a cycle"),
    ("agent/CMakeLists.txt", "podloop_library(agent api test_support)", "links test/support"),
    ("packaging/quickstart", "PYTHONPATH=test/e2e python3 demo.py", "must not use test/"),
    ("packaging/quickstart", 'cd "$top/test"', "must not use test/"),
    ("packaging/demo.py", 'sys.path.append(ROOT / "test" / "e2e")', "must not use test/"),
    ("packaging/demo.py", "from test.e2e import harness", "must not use test/"),
])
def test_a_fault_is_named(path, text, fault):
    [found] = layers.faults({**SOUND, path: text})
    assert fault in found


def test_a_fault_fails_the_command(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "base").mkdir()
    (tmp_path / "base/text.h").write_text('#include "api/pod.h"\n')
    done = subprocess.run([sys.executable, layers.__file__, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "base/text.h:1" in done.stderr
