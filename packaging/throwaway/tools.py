"""Commands, requests and waiting."""

import http.client
import subprocess
import time
import urllib.request
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def sh(command: str, timeout: float = 120) -> str:
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{command}: {done.stderr.strip()}")
    return done.stdout


def get(url: str) -> str:
    with _direct.open(url, timeout=30) as reply:
        return str(reply.read().decode())


def until(what: str, probe: Callable[[], T | None], timeout: float = 60, step: float = 0.05) -> T:
    """The first true value of `probe`. A missing key, file or listener, or a failed command, means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        last: object
        try:
            if last := (value := probe()):
                assert value is not None
                return value
        except (LookupError, OSError, RuntimeError, http.client.HTTPException) as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {timeout:g} s: {what} (last: {last!r:.300})")
        time.sleep(step)


def stays(what: str, probe: Callable[[], object], seconds: float, step: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe(), f"did not hold for {seconds:g} s: {what}"
        time.sleep(step)
