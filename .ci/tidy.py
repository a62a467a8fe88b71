"""Runs clang-tidy on each unity batch of a build folder: .ci/tidy.py BUILD [PART-OF-A-BATCH'S-PATH...]

A clean result is remembered under ~/.cache by a hash of the tool, its configuration, the flags and every file read.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "podloop/tidy")


class Batch(NamedTuple):
    file: Path
    compiler: str
    flags: list[str]
    sources: set[Path]


def output(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_batch(entry: dict[str, str]) -> Batch:
    file = Path(entry["file"]).resolve()
    compiler, *words = shlex.split(entry["command"])
    included = re.findall(r'^#include "(/.*\.cc)"', file.read_text(), re.M) if file.parent.name == "Unity" else []
    return Batch(file, compiler, words[:words.index("-o")], {Path(path).resolve() for path in included} or {file})


@functools.cache
def digest(file: Path) -> str:
    """The same in every clone, although a batch names its sources by their whole paths."""
    return hashlib.sha256(file.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def fingerprint(batch: Batch, version: str) -> str:
    rule = output(batch.compiler, *batch.flags, "-M", batch.file)
    inputs = [ROOT / ".clang-tidy", *map(Path, shlex.split(rule.replace("\\\n", " "))[1:])]
    parts = [version, *batch.flags, *(f"{file} {digest(file)}" for file in inputs)]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def is_clean(batch: Batch, version: str) -> bool:
    mark = CACHE / fingerprint(batch, version)
    if mark.exists():
        return True
    began = time.monotonic()
    command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(batch.file), "--", *batch.flags]
    done = subprocess.run(command, capture_output=True, text=True)
    findings = f"\n{done.stdout}{done.stderr}" if done.returncode else ""
    print(f"{time.monotonic() - began:4.0f} s  {os.path.relpath(batch.file, ROOT)}{findings}", flush=True)
    if done.returncode == 0:
        mark.touch()
    return done.returncode == 0


def main(build: str, *only: str) -> int:
    tracked = {ROOT / name for name in output("git", "ls-files", "*.cc").splitlines()}
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    batches = [batch for batch in map(read_batch, entries) if batch.sources & tracked]
    unlinted = tracked.difference(*(batch.sources for batch in batches))
    for file in sorted(unlinted):
        print(f"{file.relative_to(ROOT)} is in no batch: add it to a CMake target")

    batches = [batch for batch in batches if not only or any(part in str(batch.file) for part in only)]
    batches.sort(key=lambda batch: -len(batch.sources))
    CACHE.mkdir(parents=True, exist_ok=True)
    check = functools.partial(is_clean, version=output(TIDY, "--version").splitlines()[0])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(check, batches))
    print(f"{clean} of {len(batches)} batches are clean")
    return int(bool(unlinted) or not batches or clean < len(batches))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
