"""Jobs that keep a journal on the node, and the verdict on each."""

import random
from typing import NamedTuple

from harness import Json, container, pod, shared


class Job(NamedTuple):
    name: str
    restart_policy: str
    seconds: dict[str, float]  # Of work, by container, in the order in which they must run. The last is no init.

    def manifest(self) -> Json:
        *inits, app = (container(name, _work(name, seconds)) for name, seconds in self.seconds.items())
        return pod(self.name, app, initContainers=inits, restartPolicy=self.restart_policy)

    def journal(self) -> list[str]:
        file = shared(self.name) / "journal"
        return file.read_text().splitlines() if file.exists() else []

    def losses(self, journal: list[str], phase: str) -> list[str]:
        found = []
        for name in self.seconds:
            began, done = journal.count(f"{name} began"), journal.count(f"{name} done")
            if done < began:
                found.append(f"{name} was cut short")
            elif not began:
                found.append(f"{name} never ran")
        if "init began" in journal and "app began" in journal:
            if "init done" not in journal[:journal.index("app began")]:
                found.append("app began before init was done")
        if phase != "Succeeded":
            found.append(f"it is {phase}")
        return found

    def repeats(self, journal: list[str]) -> list[str]:
        return [f"{name} began {count} times" for name in self.seconds if (count := journal.count(f"{name} began")) > 1]


def _work(name: str, seconds: float) -> str:
    # Process 1 would ignore SIGTERM and finish within its grace period, which would hide that it was stopped.
    return (
        f"trap 'exit 143' TERM; echo {name} began >> /shared/journal; "
        f"sleep {seconds:.2f} & wait $! && echo {name} done >> /shared/journal"
    )


def draw_job(index: int, chance: random.Random) -> Job:
    init = {"init": chance.choice([0, chance.uniform(0, 3)])} if chance.random() < 0.3 else {}
    app = chance.choice([0, chance.uniform(0, 2), chance.uniform(2, 20)])
    return Job(f"job{index}", chance.choice(["Never", "OnFailure"]), init | {"app": app})
