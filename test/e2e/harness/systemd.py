"""A throw-away machine with a real systemd, journal and dpkg, and Debian's containerd as a service.

/usr and dpkg's database are overlays. systemd sees only the few units named here, so it sets up no hardware.
"""

import os
import shutil
import subprocess
from pathlib import Path

from throwaway.machine import SCRATCH, Machine
from throwaway.node import CONTAINERD_CONFIG
from throwaway.tools import sh, until

from . import images

UNITS = Path("/usr/lib/systemd/system")

_REAL_UNITS = ["containerd.service", "dbus.service", "dbus.socket", "systemd-journald.socket"]
_EMPTY_TARGETS = ["basic", "multi-user", "shutdown", "sockets", "sysinit", "timers"]
_JOURNAL_UNIT = """
[Unit]
DefaultDependencies=no
Requires=systemd-journald.socket
[Service]
Type=notify
ExecStart=/usr/lib/systemd/systemd-journald
StandardOutput=null
"""
# systemd would raise the real kernel's limits under /proc/sys/fs. On cgroup v2 its root is init.scope's parent.
_BOOT = f"""set -e
    mount --bind -o ro /proc/sys/fs /proc/sys/fs
    mount --make-rshared /
    cd /sys/fs/cgroup
    if [ -e cgroup.controllers ]; then mkdir init.scope; echo 0 > init.scope/cgroup.procs; fi
    exec env -i container=e2e SYSTEMD_GENERATOR_PATH={SCRATCH}/none \\
        SYSTEMD_UNIT_PATH=/etc/systemd/system:/run/systemd/transient:/usr/local/lib/systemd/system:{UNITS} \\
        /usr/lib/systemd/systemd --system --unit=multi-user.target --log-target=journal --show-status=no
"""


class SystemdMachine(Machine):
    def __init__(self, containerd_extra: str = "") -> None:
        super().__init__()
        try:
            self._overlay_packages()
            self._choose_units()
            Path("/etc/containerd").mkdir()
            Path("/etc/containerd/config.toml").write_text(CONTAINERD_CONFIG + containerd_extra)
            self._boot()
            self.run("systemctl start systemd-journald dbus containerd")
            until("containerd answers", lambda: sh("ctr --connect-timeout 300ms version"))
            images.load([images.PAUSE], ["sleep", "inf"])
        except BaseException:
            self.close()
            raise

    def run(self, script: str, timeout: float = 180) -> str:
        """Runs a shell script among systemd's processes and mounts, and returns its output."""
        command = ["nsenter", f"--target={self._init}", "--mount", "--pid", "sh", "-ec", script]
        env = os.environ | {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=timeout, env=env)
        if done.returncode:
            raise RuntimeError(f"{script}: exit {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def unit(self, name: str, field: str) -> str:
        return self.run(f"systemctl show --value --property={field} {name}").strip()

    def _overlay_packages(self) -> None:
        # A bind without its submounts shows the real /var/lib, which the machine has covered.
        sh(f"""set -e
            cd {SCRATCH}
            mkdir none var usr usr-work dpkg dpkg-work /var/lib/dpkg
            mount --bind -o ro /var var
            mount -t overlay -o lowerdir=var/lib/dpkg,upperdir=dpkg,workdir=dpkg-work overlay /var/lib/dpkg
            mount -t overlay -o lowerdir=/usr,upperdir=usr,workdir=usr-work overlay /usr
            mount -t tmpfs tmpfs /var/cache
            # Container images tell dpkg to leave out manuals and to restart no service. A real machine does neither.
            rm -f /etc/dpkg/dpkg.cfg.d/* /usr/sbin/policy-rc.d""")

    def _choose_units(self) -> None:
        units = {name: (UNITS / name).read_text() for name in _REAL_UNITS}
        units |= {f"{name}.target": "[Unit]\nDefaultDependencies=no\n" for name in _EMPTY_TARGETS}
        units["systemd-journald.service"] = _JOURNAL_UNIT
        for folder in (UNITS, Path("/etc/systemd/system"), Path("/usr/local/lib/systemd/system")):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        for name, text in units.items():
            (UNITS / name).write_text(text)
        Path("/etc/systemd/journald.conf").write_text("[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n")

    def _boot(self) -> None:
        command = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", _BOOT]
        parent = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True).pid
        self._init = until("systemd starts", Path(f"/proc/{parent}/task/{parent}/children").read_text).strip()
        until("systemd answers", lambda: self.run("systemctl is-active multi-user.target"), step=0.2)
