"""What processes cost, read from the kernel."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path


def kib(pid: int, file: str, field: str) -> int:
    found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)
    return int(found[1]) if found else 0


def family(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return [pid, *(descendant for child in children for descendant in family(child))]


def peak_mib(pid: int) -> float:
    """The peak resident size of a process and its children, so that handing pages back gains nothing."""
    return sum(kib(member, "status", "VmHWM") for member in family(pid)) / 1024


def forget_peak(pid: int) -> float:
    """Lowers the peak to the present resident size, which it returns in MiB."""
    for member in family(pid):
        Path(f"/proc/{member}/clear_refs").write_text("5")
    return peak_mib(pid)


def cpu_seconds(*pids: int) -> float:
    """The processes' own time, and that of the children they have waited for."""
    total = 0.0
    for pid in pids:
        total += time.clock_gettime((~pid << 3) | 2)  # The id that clock_getcpuclockid(pid) gives.
        child_ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[13:15]
        total += sum(map(int, child_ticks)) / os.sysconf("SC_CLK_TCK")
    return total


def managers() -> list[int]:
    """Every process that runs beside this one in isolation, but for those in pods, pause processes included."""
    ours, found = os.readlink("/proc/self/ns/pid"), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "ns/pid") == ours:
                found.append(int(process.name))
    return [pid for pid in found if pid not in (1, os.getpid())]


def managers_total(meter: Callable[[int], float]) -> float:
    total = 0.0
    for pid in managers():
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            total += meter(pid)
    return total


def pss_mib(pid: int) -> float:
    """The proportional set size, in whose sum a page that several processes share counts once."""
    return kib(pid, "smaps_rollup", "Pss") / 1024
