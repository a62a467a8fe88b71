"""Small images made from this machine's own programs, so that no registry is needed."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

from .tools import sh, until

PAUSE = "podloop.test/pause:1"
_SEEN_BY_CRI = "io.cri-containerd.image=managed"
_USERS = "root:x:0:0::/:/bin/sh\nguest:x:405:100::/:/bin/sh\n"


def load(
    names: list[str],
    command: list[str],
    programs: dict[str, Path] | None = None,
    user: str = "",
    files: dict[str, str] | None = None,
) -> None:
    """Gives containerd an image of busybox, `programs` (by their names in /bin) and `files`, under each of `names`."""
    image = archive(names, command, programs, user, files)
    subprocess.run("ctr -n k8s.io images import -".split(), input=image, check=True, capture_output=True)
    # containerd's CRI service learns of an import a moment later, and labels the image when it has.
    until("the CRI service has the image", lambda: all(_SEEN_BY_CRI in row for row in _listing()))


def archive(
    names: list[str],
    command: list[str],
    programs: dict[str, Path] | None = None,
    user: str = "",
    files: dict[str, str] | None = None,
) -> bytes:
    """That image, in the format of `docker save`."""
    layer = _layer(programs or {}, files or {})
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Cmd": command, "Env": ["PATH=/bin"], "User": user},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
    }
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        _add(tar, "layer.tar", layer)
        _add(tar, "config.json", json.dumps(config).encode())
        _add(tar, "manifest.json", json.dumps(manifest).encode())
    return out.getvalue()


def _listing() -> list[str]:
    return sh("ctr -n k8s.io images ls").splitlines()[1:]


def _layer(programs: dict[str, Path], files: dict[str, str]) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for folder, mode in (("bin", 0o755), ("etc", 0o755), ("www", 0o777), ("tmp", 0o1777)):
            _add(tar, folder, mode=mode, kind=tarfile.DIRTYPE)
        _add(tar, "www/index.html", b"hello\n", mode=0o666)
        for name, text in ({"/etc/passwd": _USERS} | files).items():
            _add(tar, name.lstrip("/"), text.encode())
        for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
            if applet != "busybox" and applet not in programs:
                _add(tar, f"bin/{applet}", kind=tarfile.SYMTYPE, link="busybox")
        for name, path in (programs | {"busybox": Path("/bin/busybox")}).items():
            _add(tar, f"bin/{name}", path.read_bytes())
        for library in sorted({library for path in programs.values() for library in _libraries(path)}):
            _add(tar, library.lstrip("/"), Path(library).read_bytes())
    return out.getvalue()


def _libraries(program: Path) -> list[str]:
    # The shell brings in the loader, which ldd leaves out for a program that needs nothing else.
    listing = subprocess.run(["ldd", program, "/bin/sh"], capture_output=True, text=True).stdout
    return [word for word in listing.split() if word.startswith("/") and not word.endswith(":")]


def _add(
    tar: tarfile.TarFile, name: str, data: bytes = b"", mode: int = 0o755, kind: bytes = tarfile.REGTYPE, link: str = ""
) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.type, entry.linkname = len(data), mode, kind, link
    tar.addfile(entry, io.BytesIO(data))
