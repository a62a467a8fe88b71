"""Measures podloop and its peers on the same work, one after the other, on real containers.

Run it as root on an idle machine. It exits with 1 if podloop misses a target.
`test/bench/bench plot FIGURES.json PICTURE.png` draws what --json has saved.
"""

import argparse
import json
import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path

from apps import apps
from harness import BUILD, Json, sh
from harness.control_plane import PROGRAMS, why_no_kubernetes
from harness.kubelet import cover_kernel_settings
from load import fresh_node, prepare
from whole import BASELINE, CONTENDER, whole
from workloads import WORKLOADS, Figure, Size

# The kubelet has nothing like these, so they have absolute targets.
ALONE = {"apps": apps}
ALL: dict[str, object] = {"whole": whole, **WORKLOADS, **ALONE}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def read_options() -> argparse.Namespace:
    epilog = "workloads:\n" + "\n".join(f"  {name:9}{workload.__doc__}" for name, workload in ALL.items())
    parser = argparse.ArgumentParser("test/bench/bench", None, __doc__, epilog,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = Size()
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", default=list(ALL), help="default: all")
    parser.add_argument("--agent", type=Path, default=BUILD / "podloop", help="default: %(default)s")
    parser.add_argument("--kubelet", type=Path, default=PROGRAMS / "kubelet",
                        help="default: $PODLOOP_KUBERNETES/bin/kubelet")
    parser.add_argument("--pods", type=positive, default=usual.pods, help="on a full node (default: %(default)s)")
    parser.add_argument("--window", type=positive, default=usual.window,
                        help="seconds of each CPU reading, a multiple of 10 (default: %(default)s)")
    parser.add_argument("--trials", type=positive, default=usual.trials,
                        help="of each reaction and scrape (default: %(default)s)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures, after each workload")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(ALL):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; there are {', '.join(ALL)}")
    if options.window % 10:
        parser.error("--window must be a multiple of 10, the probes' period")
    if "cluster" in options.workloads and (reason := why_no_kubernetes()):
        parser.error(f"the cluster workload cannot run: {reason}")
    if "whole" in options.workloads and not (shutil.which("podman") and shutil.which("crun")):
        parser.error("the whole workload needs podman and crun")
    return options


def measure(workload: str, program: Path, size: Size) -> list[Figure]:
    with fresh_node() as node:
        cover_kernel_settings()
        return list(WORKLOADS[workload](node, program, size))


def compare(theirs: Figure | None, ours: Figure) -> Json:
    most = theirs.value * ours.target if theirs and ours.target else ours.limit
    return {
        "name": ours.name,
        "unit": ours.unit,
        "kubelet": theirs.value if theirs else None,
        "podloop": ours.value,
        "ratio": ours.value / theirs.value if theirs and theirs.value else None,
        "target": ours.target,
        "limit": ours.limit,
        "met": None if most is None else ours.value <= most,
    }


def whole_rows(kubelet: Path, agent: Path, size: Size) -> Iterator[Json]:
    """Each row compares two of the setups, and holds the values of all."""
    setups = {}
    for setup, figures in whole(kubelet, agent, size):
        print(f"  {setup:28}" + "".join(f"{each.value:9.2f} {each.unit}" for each in figures), flush=True)
        setups[setup] = figures
    for index, pair in enumerate(zip(setups[BASELINE], setups[CONTENDER])):
        yield compare(*pair) | {"setups": {setup: figures[index].value for setup, figures in setups.items()}}


def rows_of(workload: str, kubelet: Path, agent: Path, size: Size) -> Iterator[Json]:
    if workload == "whole":
        return whole_rows(kubelet, agent, size)
    if workload in ALONE:
        return (compare(None, figure) for figure in ALONE[workload](agent, size))
    return map(compare, measure(workload, kubelet, size), measure(workload, agent, size))


def print_row(row: Json) -> None:
    ratio = "" if row["ratio"] is None else f"{row['ratio']:.3f}"
    target = f"{row['limit']:g} {row['unit']}" if row["limit"] else f"{row['target'] or 0:.3f}"
    verdict = "" if row["met"] is None else f"{target:>8}  {'met' if row['met'] else 'MISSED'}"
    title = f"{row['name']}, {row['unit']}"
    theirs = "" if row["kubelet"] is None else f"{row['kubelet']:.2f}"
    print(f"{title:64}{theirs:>10}{row['podloop']:10.2f}{ratio:>8}{verdict}", flush=True)


def main() -> int:
    options = read_options()
    compared = not set(options.workloads) <= set(ALONE)
    prepare(options.agent, *[options.kubelet] if compared else [])
    agent, kubelet = options.agent.resolve(), options.kubelet.resolve()
    size = Size(options.pods, options.window, options.trials)
    setting = {
        "podloop": sh(f"'{agent}' --version").strip(),
        "kubelet": sh(f"'{kubelet}' --version").strip() if compared else "not run",
        "containerd": sh("containerd --version").split()[2],
        "podman": sh("podman --version").split()[2] if "whole" in options.workloads else "not run",
        "machine": f"{len(os.sched_getaffinity(0))} CPUs, {platform.machine()}, Linux {platform.release()}",
    } | size._asdict()
    print("; ".join(f"{key}: {value}" for key, value in setting.items()))
    print(f"{'':64}{'kubelet':>10}{'podloop':>10}{'ratio':>8}{'target':>8}", flush=True)

    rows = []
    for workload in options.workloads:
        for row in rows_of(workload, kubelet, agent, size):
            print_row(row)
            rows.append(row)
        if options.json:
            options.json.write_text(json.dumps({"version": 1, "setting": setting, "figures": rows}, indent=2) + "\n")
    verdicts = [row["met"] for row in rows]
    print(f"{verdicts.count(True)} targets met, {verdicts.count(False)} missed")
    return int(False in verdicts)


if __name__ == "__main__":
    raise SystemExit(main())
