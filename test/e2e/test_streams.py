"""podloopctl exec, cp and logs, as streams."""

import fcntl
import io
import os
import pty
import re
import select
import signal
import struct
import subprocess
import tarfile
import termios
from subprocess import DEVNULL, PIPE

import pytest
from harness import BUILD, IDLE, container, pod, shared, until

CTL = str(BUILD / "podloopctl")


def ctl(*words, code=0, **how):
    how = how if "input" in how else {"stdin": DEVNULL} | how
    done = subprocess.run([CTL, *words], capture_output=True, timeout=120, **how)
    assert done.returncode == code, done.stderr
    return done


def shell(script, **how):
    return subprocess.run(["bash", "-c", script, CTL], capture_output=True, text=True, timeout=60, stdin=DEVNULL, **how)


def start(node, name, *containers, **spec):
    node.put(pod(name, *containers, **spec))
    node.await_ready(name)
    return name


def inside(name, script):
    return ctl("exec", name, "--", "sh", "-c", script).stdout.decode()


def start_with_dash(node, name, *containers, programs=()):
    """Busybox's sh and env run its own tools, whatever the container's files are."""
    start(node, name, *containers)
    programs = ["/bin/dash", "/usr/bin/env", *programs]
    libraries = set(re.findall(r"/\S+(?= \()", subprocess.check_output(["ldd", *programs], text=True)))
    archive = subprocess.check_output(["tar", "-chP", *programs, *libraries])
    ctl("exec", "-i", "--may-cut-input", name, "--", "tar", "-xC", "/", input=archive)
    inside(name, "ln -sf dash /bin/sh; ln -sf /usr/bin/env /bin/env")
    return name


def begun(name, script, *flags):
    """A command that has printed its first line."""
    # A shell's background job, which this run may be, ignores SIGINT and hands that down.
    command = ["env", "--default-signal=INT", CTL, "exec", *flags, name, "--", "sh", "-c", "echo begun; " + script]
    running = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    assert running.stdout.readline() == b"begun\n"
    return running


def test_exec_carries_any_amount_both_ways(node):
    box = start(node, "both")
    data = os.urandom(48 << 20)
    done = ctl("exec", "-i", box, "--", "sh", "-c", "cat; echo err >&2; exit 5", input=data, code=5)
    assert done.stdout == data and done.stderr == b"err\n"
    ctl("exec", "-i", box, "--", "sh", "-c", "exec /bin/busybox dd of=/shared/data 2>/dev/null", input=data)
    assert (shared(box) / "data").read_bytes() == data
    assert ctl("exec", "-i", box, "--", "sh", "-c", "head -c 3; sleep 2; exit 4", input=data, code=4).stdout == data[:3]
    idle = begun(box, "exit 3", "-i")
    assert idle.wait(60) == 3
    assert ctl("exec", "-i", box, "--", "cat").stdout == b""
    assert b"not a terminal" in ctl("exec", "-it", box, "--", "cat", input=b"x").stderr
    assert b"absent" in ctl("exec", box, "--", "absent", code=127).stderr


def test_input_is_not_dropped_in_silence(node, tmp_path):
    box = start(node, "unasked")
    (tmp_path / "list").write_text("a\nb\n")
    for script in ('echo x | "$0" exec unasked -- cat', '"$0" exec unasked -- cat <list',
                   '(sleep 3; echo x) | "$0" exec unasked -- cat'):
        done = shell(script, cwd=tmp_path)
        assert done.returncode != 0 and "`-i`" in done.stderr, script
    done = shell('while read -r word; do "$0" exec unasked -- echo "$word" || exit; done <list', cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "a\nb\n")
    assert shell('true | "$0" exec unasked -- true').returncode == 0
    for idle, other_end in (os.pipe(), pty.openpty()):
        ctl("exec", box, "--", "true", stdin=idle)
        os.close(idle)
        os.close(other_end)


def test_a_command_ends_with_its_client_and_a_daemon_does_not(node):
    box = start(node, "leash")
    inside(box, "setsid sleep 700 >/dev/null 2>&1 &")
    bystander = begun(box, "cat", "-i")
    done = ctl("exec", "--timeout", "3s", box, "--", "sh", "-c", "echo early; sleep 601; true", code=1)
    assert done.stdout == b"early\n" and b"timed out" in done.stderr
    assert "sleep 601" not in inside(box, "ps")
    assert shell('"$0" exec leash -- yes sleep 602 | head -1; exit ${PIPESTATUS[0]}').returncode == 141
    for how in (signal.SIGINT, signal.SIGKILL):
        running = begun(box, "cat; touch /shared/took-it-for-the-end; sleep 603", "-i")
        running.send_signal(how)
        assert running.wait(60) == -how
    until("they have ended", lambda: "sleep 60" not in inside(box, "ps"))
    assert not (shared(box) / "took-it-for-the-end").exists()
    assert "sleep 700" in inside(box, "ps")
    assert bystander.communicate(b"alive", 60)[0] == b"alive" and bystander.returncode == 0


def test_a_container_without_tools_keeps_exec_and_its_timeout(node, tmp_path):
    box = start_with_dash(node, "bare")
    inside(box, 'rm "$(which tar)"; echo text >/shared/file')
    assert b"no tar" in ctl("cp", f"{box}:/shared", tmp_path, code=1).stderr
    assert b"no tar" in ctl("cp", tmp_path, f"{box}:/shared", code=1).stderr
    ctl("cp", f"{box}:/shared/file", tmp_path)
    assert (tmp_path / "file").read_text() == "text\n"
    inside(box, 'rm "$(which env)" "$(which sh)"')
    assert b"has no sh" in ctl("cp", f"{box}:/shared/file", tmp_path, code=1).stderr
    assert ctl("exec", "-i", "--may-cut-input", box, "--", "cat", input=b"x").stdout == b"x"
    for data in (b"x", bytes(48 << 20)):
        assert b"--may-cut-input" in ctl("exec", "-i", box, "--", "dd", "of=/shared/cut", input=data, code=1).stderr
    assert not (shared(box) / "cut").exists()
    ctl("exec", "--timeout", "1s", box, "--", "sleep", "604", code=1)
    assert b"sleep 604" not in ctl("exec", box, "--", "ps").stdout
    assert b"--timeout" in ctl("exec", "-i", "--timeout", "1s", box, "--", "cat", code=1).stderr


@pytest.mark.parametrize("variable", ["a_b", "a.b"])
def test_piped_input_costs_no_variable_under_dash(node, tmp_path, variable):
    odd = variable == "a.b"
    app = container(env=[{"name": variable, "value": "two words"}])
    box = start_with_dash(node, "dotted" if odd else "plain", app, programs=["/bin/bash"])
    seen = ctl("exec", "-i", box, "--", "env", input=b"x").stdout.decode()
    assert f"{variable}=two words" in seen.splitlines()
    data = os.urandom(8 << 20)
    ctl("exec", "-i", box, "--", "dd", "of=/shared/data", input=data)
    assert (shared(box) / "data").read_bytes() == data
    inside(box, "rm /bin/bash")
    ctl("exec", "-i", box, "--", "cat", input=b"x", code=1 if odd else 0)
    (tmp_path / "data").write_bytes(data)
    assert b"no folder" in ctl("cp", tmp_path / "data", f"{box}:/absent/data", code=1).stderr
    ctl("cp", tmp_path / "data", f"{box}:/shared/copy")
    assert (shared(box) / "copy").read_bytes() == data


@pytest.mark.parametrize("victim", ["container", "agent", "containerd"])
def test_a_broken_stream_is_a_failure(fresh_node, victim):
    fresh_node.start_agent()
    running = begun(start(fresh_node, "cut"), "cat", "-i")
    os.kill(fresh_node.pid("cut") if victim == "container" else getattr(fresh_node, victim).pid, signal.SIGKILL)
    assert running.wait(60) == (137 if victim == "container" else 1)
    if victim == "containerd":
        fresh_node.containerd.wait()
        fresh_node.start_containerd()


@pytest.mark.parametrize("ending", ["exit", "signal"])
def test_a_terminal_is_raw_resized_and_restored(node, ending):
    box = start(node, f"tty-{ending}")
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    running = subprocess.Popen(["setsid", "--ctty", CTL, "exec", "-it", box, "--", "sh"],
                               stdin=theirs, stdout=theirs, stderr=theirs)
    screen = bytearray()

    def shows(keys, text):
        def typed():
            os.write(ours, keys)
            while select.select([ours], [], [], 0.2)[0]:
                screen.extend(os.read(ours, 65536))
            return text in screen

        until(f"the screen shows {text}", typed)

    for rows, columns in ((31, 101), (42, 77)):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        shows(b"stty size\n", b"%d %d" % (rows, columns))
    assert not termios.tcgetattr(theirs)[3] & (termios.ICANON | termios.ECHO | termios.ISIG)
    shows(b"echo $((6 * 7))s; sleep 605\n", b"42s")
    shows(b"\x03echo $((7 * 7))s\n", b"49s")
    if ending == "exit":
        os.write(ours, b"exit 9\n")
    else:
        running.terminate()
    assert running.wait(60) == (9 if ending == "exit" else -signal.SIGTERM)
    assert termios.tcgetattr(theirs) == before
    until("the shell has ended", lambda: "pts" not in inside(box, "ls -l /proc/[0-9]*/fd/0 2>&1; true"))
    os.close(ours)
    os.close(theirs)


def tree(folder):
    def entry(path):
        return os.readlink(path) if path.is_symlink() else (path.stat().st_mode, path.is_dir() or path.read_bytes())

    return {str(path.relative_to(folder)): entry(path) for path in folder.rglob("*")}


@pytest.mark.parametrize("dash", [False, True])
def test_cp_follows_the_rules_of_cp(node, tmp_path, dash):
    box = start_with_dash(node, "copy-dash") if dash else start(node, "copy", container("other"), container())
    odd = "-a b\n$(touch x)'\"\\*:"
    source, there = tmp_path / "source", shared(box)
    (source / "sub/empty").mkdir(parents=True)
    (source / "sub/.large").write_bytes(os.urandom(20 << 20))
    (source / odd).write_text("odd")
    (source / odd).chmod(0o751)
    (source / "link").symlink_to(odd)
    for _ in range(2):
        ctl("cp", source, f"default/{box}:/shared", "-c", "app")
        assert tree(there / "source") == tree(source)
    ctl("cp", source, f"{box}:/shared/new/")
    ctl("cp", f"{source}/.", f"{box}:/shared/new")
    assert tree(there / "new") == tree(source)
    assert sorted(os.listdir(there)) == ["new", "source"]
    ctl("cp", f"{box}:/shared/source", tmp_path / "back")
    assert tree(tmp_path / "back") == tree(source)
    ctl("cp", f"{box}:/shared/source", tmp_path / "back")
    assert tree(tmp_path / "back/source") == tree(source)

    ctl("cp", source / odd, f"{box}:/shared")
    ctl("cp", f"{box}:/shared/{odd}", ".", cwd=tmp_path)
    assert tree(tmp_path)[odd] == tree(there)[odd] == (0o100751, b"odd")
    ctl("cp", f"{box}:/shared/source/link", "followed", cwd=tmp_path)
    assert tree(tmp_path)["followed"] == (0o100751, b"odd")

    before = tree(tmp_path), tree(there)
    for words in ((f"{box}:/absent", "followed"), (f"{box}:/shared/new", "followed"), ("absent", f"{box}:/shared"),
                  ("source", f"{box}:/shared/{odd}"), ("followed", f"{box}:/shared/absent/"), ("source", "absent:/")):
        ctl("cp", *words, cwd=tmp_path, code=1)
    ctl("cp", "followed", "other", code=2)
    assert (tree(tmp_path), tree(there)) == before


def test_cp_takes_only_what_is_safe_from_a_bad_archive(node, tmp_path):
    box = start_with_dash(node, "bad-tar")
    inside(box, r'''tar=$(which tar); rm $tar; printf '#!/bin/sh\ncat /shared/archive\n' >$tar; chmod +x $tar''')
    outside, target = tmp_path / "outside", tmp_path / "target"
    for folder in (outside, target):
        folder.mkdir()
        (folder / "file").write_text("old")

    def copy(*entries, code, length=None):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, fields in entries:
                info = tarfile.TarInfo(name)
                for field, value in fields.items():
                    setattr(info, field, value)
                tar.addfile(info, io.BytesIO(b"n" * info.size))
        (shared(box) / "archive").write_bytes(archive.getvalue()[:length])
        ctl("cp", f"{box}:/shared/.", target, code=code)
        assert tree(outside) == {"file": (0o100644, b"old")}

    file, link = {"size": 2000}, {"type": tarfile.SYMTYPE, "linkname": str(outside)}
    copy(("file", file), length=1024, code=1)
    copy(("../../../outside/file", file), code=1)
    copy(("link", link), ("link/file", file), code=1)
    copy(("hard", {"type": tarfile.LNKTYPE, "linkname": str(outside / "file")}), code=1)
    assert tree(target) == tree(outside)
    copy((str(outside / "file"), file), ("link", link), ("program", {"mode": 0o6755}), code=0)
    assert (target / "program").stat().st_mode == 0o100755
    copy(("link/file", file), code=1)
    copy(("pipe", {"type": tarfile.FIFOTYPE}), code=1)
    assert not (target / "pipe").exists()


def test_a_failed_upload_leaves_the_old_file(node, tmp_path):
    box = start_with_dash(node, "half")
    inside(box, r'''cat=$(which cat); rm $cat; printf '#!/bin/sh\nhead -c 1; exit 1\n' >$cat; chmod +x $cat''')
    (shared(box) / "file").write_text("old")
    (tmp_path / "file").write_text("new")
    ctl("cp", tmp_path / "file", f"{box}:/shared", code=1)
    assert tree(shared(box)) == {"file": (0o100644, b"old")}


def speaker(name="app"):
    """Prints what is put in /shared/NAME, and ends once it has printed `end`."""
    file = f"/shared/{name}"
    return container(name, f"echo hello; until [ \"$said\" = end ]; do if [ -e {file} ]; then said=$(cat {file}); "
                           f"rm {file}; echo $said; fi; sleep 0.05; done")


def say(name, text, who="app"):
    (shared(name) / "draft").write_text(text)
    (shared(name) / "draft").rename(shared(name) / who)


def logs(*words, code=0):
    return ctl("logs", *words, code=code).stdout.decode().splitlines()


def test_the_logs_of_many_pods_are_merged_by_time(node):
    meta = {"labels": {"app": "merged"}}
    start(node, "m1", speaker(), speaker("m2"), meta=meta)
    start(node, "m2", speaker(), meta=meta)
    for name, text in (("m2", "one"), ("m1", "two"), ("m2", "three")):
        until("it has begun", lambda: logs(name))
        say(name, text)
        until("it has spoken", lambda: text in logs(name))
    spoken = ["[m2/app] one", "[m1/app] two", "[m2/app] three"]
    assert logs("-l", "app=merged")[2:] == logs("m2", "m1")[2:] == spoken
    assert logs("-l", "app=merged", "--tail=1") == spoken[1:]
    assert logs("m1", "absent", "m2", code=1)[2:] == spoken
    assert logs("m1", "m2") == ["hello"], "a container's name comes first"
    assert sorted(logs("m1", "--all-containers")) == ["[m1/app] hello", "[m1/app] two", "[m1/m2] hello"]
    assert logs("m2", "--prefix", "--timestamps")[-1].split()[::2] == ["[m2/app]", "three"]
    assert logs("-l", "app=none") == []
    logs("-l", "a b c", code=1)


def test_following_picks_up_later_pods_and_restarts(node):
    meta = {"labels": {"app": "followed"}}
    start(node, "f1", speaker(), meta=meta)
    start(node, "unlabelled", container(script="echo no; " + IDLE))
    follower = node.spawn("follower", [CTL, "logs", "-f", "-l", "app=followed"])
    expected = []

    def prints(*lines):
        expected.extend(lines)
        until(f"it has printed {expected}", lambda: node.log("follower").splitlines() == expected, 60)

    prints("[f1/app] hello")
    start(node, "f2", speaker(), meta=meta)
    prints("[f2/app] hello")
    say("f1", "end")
    prints("[f1/app] end", "[f1/app] hello")
    node.remove("f1")
    say("f2", "still")
    prints("[f2/app] still")
    assert follower.poll() is None
    follower.terminate()
