"""Kills podloop and containerd at random, under CPU load, while jobs are submitted on real containers.

It fails unless every job ran once, to its end, and is Succeeded, and at least 100 ran. Run it as root.
With --lean it also kills the shim that some servers share. They must come back, and never run twice at once.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from harness import BUILD, Json, Node, until
from jobs import Job, draw_job
from load import prepare
from shims import SharedShim
from throwaway.node import Process

LEAST_JOBS = 100
MOST_DOWN_SECONDS = 2
MOST_EXIT_SECONDS = 120
SETTLE_SECONDS = 360  # Beyond the longest back-off.
AFTERMATH_SECONDS = 20  # For a finished job to be started again, if it is going to be.


@dataclass
class Tally:
    jobs: int = 0
    ran: int = 0
    lost: int = 0
    doubled: int = 0
    kills: Counter[str] = field(default_factory=Counter)
    troubles: list[str] = field(default_factory=list)

    def passed(self) -> bool:
        return not (self.lost or self.doubled or self.troubles)

    def summary(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(self.kills.items()))
        return (
            f"{'PASSED' if self.passed() else 'FAILED'}: {self.jobs} jobs ({self.ran} ran), "
            f"{self.kills.total()} kills ({kinds}), {self.lost} lost, {self.doubled} doubled"
        )


def note(node: Node, what: str) -> None:
    with open(node.logs / "chaos.log", "a") as log:
        print(f"{datetime.now(timezone.utc):%FT%T.%fZ} {what}", file=log)


class Victim:
    """A daemon that is killed and started again in turn. It never waits, so that two can be down at once."""

    def __init__(
        self, node: Node, name: str, process: Process, signals: list[signal.Signals], most_up: float, seed: int
    ) -> None:
        self.node, self.name, self.process, self.signals, self.most_up = node, name, process, signals, most_up
        self.chance = random.Random(f"{seed} {name}")
        self.killed = False
        self.due = time.monotonic() + self.chance.uniform(0, most_up)

    def step(self, tally: Tally, may_kill: bool) -> None:
        now, ended = time.monotonic(), self.process.poll() is not None
        if ended and not self.killed:
            tally.troubles.append(f"{self.name} ended by itself, with status {self.process.returncode}")
            self.killed, self.due = True, now + MOST_DOWN_SECONDS
        elif now < self.due:
            return
        elif ended:
            note(self.node, f"start {self.name}")
            assert isinstance(self.process.args, list)
            self.process = self.node.spawn(self.name, self.process.args)
            self.killed, self.due = False, now + self.chance.uniform(0, self.most_up)
        elif self.killed and now > self.due + MOST_EXIT_SECONDS:
            tally.troubles.append(f"{self.name} still ran {MOST_EXIT_SECONDS} s after its signal")
            self.process.kill()
            self.due = now
        elif may_kill and not self.killed:
            how = self.chance.choice(self.signals)
            note(self.node, f"{how.name} {self.name}")
            self.process.send_signal(how)
            tally.kills[f"{self.name} {how.name}"] += 1
            self.killed, self.due = True, now + self.chance.uniform(0, MOST_DOWN_SECONDS)


def submit_under_faults(
    node: Node, jobs: list[Job], victims: list[Victim], shim: SharedShim | None, seconds: float, tally: Tally
) -> None:
    burners = [node.spawn("load", ["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    waiting, began, minutes_shown = deque(jobs), time.monotonic(), 0
    while (elapsed := time.monotonic() - began) < seconds or waiting:
        if waiting and elapsed >= seconds * tally.jobs / len(jobs):
            note(node, f"submit {waiting[0].name}")
            node.put(waiting.popleft().manifest())
            tally.jobs += 1
        for victim in victims:
            victim.step(tally, may_kill=True)
        if shim and shim.kill_if_due():
            note(node, "SIGKILL shim")
            tally.kills["shim SIGKILL"] += 1
        if elapsed // 60 > minutes_shown:
            minutes_shown += 1
            print(f"{minutes_shown:3} min  {tally.jobs} jobs, {tally.kills.total()} kills", flush=True)
        time.sleep(0.01)
    for burner in burners:
        burner.kill()
    note(node, "faults stop")


def phase_of(job: Job, pods: dict[str, Json]) -> str:
    if job.name not in pods:
        return "unknown to the agent"
    return str(pods[job.name].get("status", {}).get("phase", "without a phase"))


def settle(node: Node, jobs: list[Job], victims: list[Victim], tally: Tally) -> None:
    def all_ended() -> bool:
        with contextlib.suppress(OSError):
            pods = node.pods()
            return all(phase_of(job, pods) in ("Succeeded", "Failed") for job in jobs)
        return False

    began = last_busy = time.monotonic()
    while (now := time.monotonic()) < min(began + SETTLE_SECONDS, last_busy + AFTERMATH_SECONDS):
        for victim in victims:
            victim.step(tally, may_kill=False)
        if any(victim.killed for victim in victims) or not all_ended():
            last_busy = now
        time.sleep(0.5)
    if now < last_busy + AFTERMATH_SECONDS:
        tally.troubles.append(f"the node had not settled {SETTLE_SECONDS} s after the faults")


def judge(node: Node, jobs: list[Job], tally: Tally) -> None:
    pods: dict[str, Json] = {}
    try:
        pods = until("the agent lists its pods", node.pods, 10)
    except AssertionError as silence:
        tally.troubles.append(str(silence))
    (node.logs / "pods.json").write_text(json.dumps(pods, indent=2))
    for job in jobs:
        journal = job.journal()
        losses, repeats = job.losses(journal, phase_of(job, pods)), job.repeats(journal)
        tally.ran += bool(journal)
        tally.lost += bool(losses)
        tally.doubled += bool(repeats)
        if losses or repeats:
            verdict = " and ".join(word for word, found in (("LOST", losses), ("DOUBLED", repeats)) if found)
            print(f"\n{verdict} {job.name} ({job.restart_policy}): {'; '.join(losses + repeats)}")
            print(f"  journal: {journal}\n  status: {json.dumps(pods.get(job.name, {}).get('status'))}")
    if tally.ran < LEAST_JOBS:
        tally.troubles.append(f"only {tally.ran} jobs ran, and a pass takes {LEAST_JOBS}")


def chaos(node: Node, agent: Path, minutes: float, job_count: int, seed: int) -> Tally:
    chance, tally = random.Random(seed), Tally()
    jobs = [draw_job(index, chance) for index in range(job_count)]
    node.start_agent(program=agent)
    victims = [
        Victim(node, "agent", node.agent, [signal.SIGKILL, signal.SIGTERM], most_up=12, seed=seed),
        Victim(node, "containerd", node.containerd, [signal.SIGKILL], most_up=25, seed=seed),
    ]
    shim = SharedShim(node, seed) if node.lean else None
    submit_under_faults(node, jobs, victims, shim, minutes * 60, tally)
    settle(node, jobs, victims, tally)
    judge(node, jobs, tally)
    kinds = [f"{victim.name} {how.name}" for victim in victims for how in victim.signals]
    if shim:
        kinds.append("shim SIGKILL")
        tally.troubles += shim.troubles()
    tally.troubles += [f"the run had no {kind}" for kind in kinds if not tally.kills[kind]]
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="test/bench/chaos", description=__doc__)
    parser.add_argument("--agent", type=Path, default=BUILD / "podloop", help="default: %(default)s")
    parser.add_argument("--minutes", type=float, default=10, help="of faults (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=150, help="spread over those minutes (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of jobs and kills (default: random)")
    parser.add_argument("--lean", action="store_true", help="with the lean settings, and kills of a shared shim")
    options = parser.parse_args()
    prepare(options.agent)
    logs = Path(tempfile.mkdtemp(prefix="podloop-chaos-"))
    print(f"Seed {options.seed}, logs in {logs}", flush=True)
    with contextlib.closing(Node(logs, lean=options.lean)) as node:
        tally = chaos(node, options.agent.resolve(), options.minutes, options.jobs, options.seed)
    if tally.passed():
        shutil.rmtree(logs)
    else:
        print("", *tally.troubles, f"The logs are in {logs}; chaos.log has the time of each kill.", sep="\n")
    print(tally.summary())
    return 0 if tally.passed() else 1


if __name__ == "__main__":
    sys.exit(main())
