"""What processes cost, read from the kernel."""

import contextlib
import os
import re
import time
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


def node_mib(agent: int) -> float:
    """The agent, containerd and its shims together. A page that several share is counted once."""
    total = sum(kib(member, "smaps_rollup", "Pss") for member in family(agent))
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if name.read_text().startswith("containerd"):
                total += kib(int(name.parent.name), "smaps_rollup", "Pss")
    return total / 1024


def cpu_seconds(*pids: int) -> float:
    """The processes' own time, and that of the children they have waited for."""
    total = 0.0
    for pid in pids:
        total += time.clock_gettime((~pid << 3) | 2)  # The id that clock_getcpuclockid(pid) gives.
        child_ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[13:15]
        total += sum(map(int, child_ticks)) / os.sysconf("SC_CLK_TCK")
    return total
