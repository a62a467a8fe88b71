"""What a machine needs before a real kubelet starts on it."""

from throwaway.machine import SCRATCH
from throwaway.tools import sh

# By default the kubelet makes this folder under /usr, which is the real machine's.
CONFINED_CONFIG = {"volumePluginDir": "/var/lib/kubelet/volume-plugins"}

_TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def cover_kernel_settings() -> None:
    """The kubelet writes these settings, which no namespace confines. Files that hold its values take their place."""
    for key, value in _TUNABLES.items():
        stand_in = SCRATCH / key.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        sh(f"mount --bind {stand_in} /proc/sys/{key}")
