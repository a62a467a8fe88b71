"""A throw-away machine, with its own network, mounts, host name and cgroups.

The calling thread steps into it, so it reads its files, listens on its addresses and signals its processes
directly. Nothing on it can reach another address, and the real machine's files stay untouched.
"""

import contextlib
import ctypes
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .tools import sh, until

NODE_NAME = "node"
NODE_IP = "10.77.0.1"
SCRATCH = Path("/run/throwaway")  # Each machine has its own.

_CGROUP_FS = Path("/sys/fs/cgroup")
_CLONE_FS = 0x200
_MS_MOVE = 0x2000
_MS_RECURSIVELY_PRIVATE = 0x44000
_NAMESPACES = {"mnt": 0x20000, "cgroup": 0x2000000, "uts": 0x4000000, "ipc": 0x8000000, "net": 0x40000000}
_PRIVATE_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
_libc = ctypes.CDLL(None, use_errno=True)


@functools.cache
def why_unavailable() -> str:
    """Why real containers cannot run here; empty if they can."""
    if os.geteuid() != 0:
        return "real containers need root"
    for program in ("containerd", "ctr", "runc", "ip", "iptables", "nft", "/bin/busybox", "/usr/lib/cni/bridge"):
        if not shutil.which(program):
            return f"{program} is not installed"
    trial = subprocess.run([*_PRIVATE_PIDS, "--net", "--cgroup", "true"], capture_output=True, text=True)
    return trial.stderr.strip() if trial.returncode else ""


def isolate() -> None:
    """Starts this program over with process ids of its own, so that nothing outlives it however it ends."""
    if "PODLOOP_ISOLATED" in os.environ:
        return
    _keep_root()
    env = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    # The shell is process 1, and reaps the shims that containerd leaves behind.
    command = [*_PRIVATE_PIDS, "bash", "-c", '"$@"; exit $?', "init", sys.executable, *sys.orig_argv[1:]]
    os.execvpe(command[0], command, env | {"PODLOOP_ISOLATED": "1"})


def _call(function: str, *arguments: int | bytes | None) -> None:
    if getattr(_libc, function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _keep_root() -> None:
    """Entering a mount namespace ends a chroot. So a chroot's folder is made the root of a namespace of our own."""
    folder = os.getcwd()
    _call("unshare", _NAMESPACES["mnt"])
    root = os.open("/", os.O_PATH)
    _call("setns", os.open("/proc/self/ns/mnt", os.O_RDONLY), 0)
    if not os.path.samestat(os.fstat(root), os.stat("/")):
        _call("mount", None, b"/", None, _MS_RECURSIVELY_PRIVATE, None)
        os.fchdir(root)
        _call("mount", b".", b"/", None, _MS_MOVE, None)
        os.chroot(".")
    os.chdir(folder)


def _hierarchies() -> list[tuple[str, str]]:
    """The controllers of each cgroup hierarchy, and this process's place in it. Cgroup v2 names no controllers."""
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return [(controllers, path) for _, controllers, path in rows if controllers] or [("", rows[0][2])]


class _Place:
    """The namespaces that this thread is in now, and cgroups as the real machine names them."""

    def __init__(self, cgroups: list[Path]) -> None:
        self.cgroups = cgroups
        self.namespaces = {kind: os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY) for kind in _NAMESPACES}

    def enter(self) -> None:
        _real_machine().enter_namespaces()
        _join(self.cgroups)
        self.enter_namespaces()

    def enter_namespaces(self) -> None:
        folder = os.getcwd()
        _call("unshare", _CLONE_FS)
        for namespace in self.namespaces.values():
            _call("setns", namespace, 0)
        with contextlib.suppress(FileNotFoundError):
            os.chdir(folder)


@functools.cache
def _real_machine() -> _Place:
    hierarchies = _hierarchies()
    if (_CGROUP_FS / "unified").is_dir():  # A systemd that boots inside mounts this one too.
        hierarchies.append(("unified", Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()))
    return _Place([_CGROUP_FS / names.removeprefix("name=") / path.lstrip("/") for names, path in hierarchies])


def _join(cgroups: list[Path]) -> None:
    for cgroup in cgroups:
        (cgroup / "cgroup.procs").write_text("0")


def _make_cgroup(parent: Path, name: str) -> Path:
    if (_CGROUP_FS / "cgroup.controllers").exists():
        # On v2 only the root can both hold processes and hand controllers down.
        parent = _CGROUP_FS
        for controller in (parent / "cgroup.controllers").read_text().split():
            with contextlib.suppress(OSError):
                (parent / "cgroup.subtree_control").write_text(f"+{controller}")
    cgroup = parent / name
    cgroup.mkdir()
    for file in ("cpuset.cpus", "cpuset.mems"):
        if (cgroup / file).exists() and (parent / file).exists():
            (cgroup / file).write_text((parent / file).read_text())
    return cgroup


def _empty_and_remove(cgroups: list[Path]) -> bool:
    for cgroup in cgroups:
        for folder, _, _ in os.walk(cgroup, topdown=False):
            with contextlib.suppress(OSError):
                if (freezer := Path(folder, "freezer.state")).exists():
                    freezer.write_text("THAWED")
                for pid in map(int, Path(folder, "cgroup.procs").read_text().split()):
                    if pid not in (0, os.getpid()):
                        os.kill(pid, signal.SIGKILL)
                os.rmdir(folder)
    return not any(cgroup.exists() for cgroup in cgroups)


class Machine:
    """Making one also enters it. Threads and processes stay on the machine where they were started."""

    _current: "Machine | None" = None

    def __init__(self, name: str = NODE_NAME, ip: str = NODE_IP) -> None:
        if "PODLOOP_ISOLATED" not in os.environ:
            raise RuntimeError("call isolate() before making a machine")
        self.name, self.ip = name, ip
        _real_machine().enter()
        self._disk = Path(tempfile.mkdtemp(prefix="podloop-node-"))
        self._cgroups = [_make_cgroup(parent, self._disk.name) for parent in _real_machine().cgroups]
        v2 = _hierarchies()[0][0] == ""
        _join(self._cgroups)
        _call("unshare", sum(_NAMESPACES.values()))
        sh("mount --make-rprivate /")
        self._place = _Place([cgroup / "init" if v2 else cgroup for cgroup in self._cgroups])
        Machine._current = self
        try:
            self._furnish()
            self._remount_cgroups()
            sh("mount --make-rshared /")
        except BaseException:
            self.close()
            raise

    @property
    def network_namespace(self) -> str:
        """A path for `ip link set DEVICE netns`, to wire two machines together."""
        return f"/proc/{os.getpid()}/fd/{self._place.namespaces['net']}"

    def enter(self) -> None:
        if Machine._current is not self:
            self._place.enter()
            Machine._current = self

    @contextlib.contextmanager
    def visited(self) -> Iterator[None]:
        """Enters this machine for a while, then goes back to the one before."""
        before = Machine._current
        self.enter()
        try:
            yield
        finally:
            if before:
                before.enter()

    def close(self) -> None:
        """Ends every process on the machine, and goes back to the real one."""
        _real_machine().enter()
        Machine._current = None
        until("the machine's processes end", lambda: _empty_and_remove(self._cgroups), 30)
        for namespace in self._place.namespaces.values():
            os.close(namespace)
        subprocess.run(["rm", "-rf", "--one-file-system", self._disk], check=True)

    def _furnish(self) -> None:
        sh(f"""set -e
            hostname {self.name}
            ip link set lo up
            ip link add eth0 type veth peer name nowhere
            ip link set nowhere up
            ip addr add {self.ip}/24 dev eth0
            ip link set eth0 up
            ip route add default dev eth0
            mount -t tmpfs -o mode=755 tmpfs /run
            mkdir -p {self._disk}/lib {self._disk}/log {SCRATCH}/etc {SCRATCH}/work
            mount --bind {self._disk}/lib /var/lib
            mount --bind {self._disk}/log /var/log
            mount -t overlay -o lowerdir=/etc,upperdir={SCRATCH}/etc,workdir={SCRATCH}/work overlay /etc
            rm -rf /etc/hostname /etc/hosts /etc/resolv.conf /etc/cni /etc/kubernetes /etc/containerd
            printf '127.0.0.1 localhost\\n{self.ip} {self.name}\\n' > /etc/hosts
            echo {self.name} > /etc/hostname
            echo nameserver 127.0.0.1 > /etc/resolv.conf""")

    def _remount_cgroups(self) -> None:
        hierarchies = [controllers for controllers, _ in _hierarchies()]
        sh(f"umount -R {_CGROUP_FS}")
        if hierarchies == [""]:
            sh(f"mount -t cgroup2 cgroup2 {_CGROUP_FS} && mkdir {_CGROUP_FS}/init")
            _join([_CGROUP_FS / "init"])
            return
        sh(f"mount -t tmpfs -o mode=755 tmpfs {_CGROUP_FS}")
        for controllers in hierarchies:
            folder = _CGROUP_FS / controllers.removeprefix("name=")
            folder.mkdir()
            sh(f"mount -t cgroup -o {'none,' if controllers.startswith('name=') else ''}{controllers} cgroup {folder}")
            for alias in controllers.split(",") if "," in controllers else []:
                (_CGROUP_FS / alias).symlink_to(folder.name)
