"""The Debian package under a real systemd, and `cmake --install`."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from harness import BUILD, CRI_ENDPOINT, MANIFESTS, images, sh, until
from harness.control_plane import PROGRAMS
from harness.systemd import SystemdMachine

EXAMPLES = "/usr/share/podloop/examples"
APPS = Path("/etc/podloop/apps")
STORE = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: rows, namespace: store}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: store}
spec: {selector: {app: db}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: db, namespace: store, labels: {app: db}}
spec:
  securityContext: {runAsUser: 1001}
  containers:
  - name: db
    image: busybox:1.36
    command: [sh, -c, "echo kept > /data/index.html; exec httpd -f -p 8080 -h /data"]
    volumeMounts: [{name: rows, mountPath: /data, subPath: db}]
  volumes: [{name: rows, persistentVolumeClaim: {claimName: rows}}]
"""
SYSTEMD_CGROUPS = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {SystemdCgroup = true}
"""


def give_back_install_manifest():
    """Left as root's after a run under sudo, it would stop the build folder's owner from installing."""
    sh(f"chown --reference={BUILD} {BUILD}/install_manifest.txt")


@pytest.fixture(scope="module")
def deb(real_containers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    sh(f"cpack --config {BUILD}/CPackConfig.cmake -B {folder}", 600)
    give_back_install_manifest()
    return next(folder.glob("podloop_*.deb"))


@contextlib.contextmanager
def installed(deb, containerd_extra=""):
    with contextlib.closing(SystemdMachine(containerd_extra)) as machine:
        images.load(["busybox:1.36"], ["sh"])
        machine.run(f"dpkg --no-triggers --install {deb}; install -Dt /etc/cni/net.d {EXAMPLES}/10-podloop.conflist")
        try:
            yield machine
        finally:
            print(machine.run("journalctl --no-pager --lines=60 --identifier=podloop --identifier=systemd"))


@pytest.fixture
def machine(deb):
    with installed(deb) as machine:
        yield machine


def start_with(machine, example, pod):
    machine.run(f"systemctl enable --now podloop; cp {EXAMPLES}/{example} {MANIFESTS}")
    machine.run(f"podloopctl wait {pod} --timeout 90s")


def containers():
    """The id, process and state of each."""
    return sorted(sh("ctr -n k8s.io tasks ls").splitlines()[1:])


def test_openssl_is_shared_and_what_is_built_in_is_declared(deb):
    assert "libssl3" in sh(f"dpkg-deb --field {deb} Depends")
    built_in = {source.split()[0] for source in sh(f"dpkg-deb --field {deb} Static-Built-Using").split(",")}
    assert {"grpc", "protobuf", "spdlog"} <= built_in and "openssl" not in built_in


def test_what_apps_need_is_depended_on(deb):
    assert {"nftables", "tzdata"} <= set(sh(f"dpkg-deb --field {deb} Depends").strip().split(", "))


def test_installing_starts_nothing_and_the_examples_run(machine):
    assert machine.unit("podloop", "ActiveState") == "inactive"
    assert machine.unit("podloop", "UnitFileState") == "disabled"
    assert APPS.stat().st_mode & 0o777 == 0o700
    for file in ("man/man8/podloop.8.gz", "man/man1/podloopctl.1.gz", "bash-completion/completions/podloopctl"):
        assert Path("/usr/share", file).stat().st_size > 0
    machine.run(f"podloopctl validate --strict {EXAMPLES}/*.yaml")

    for example, pod in (("web", "web"), ("config-and-secret", "greeter"), ("guarded-release", "till")):
        start_with(machine, f"{example}.yaml", pod)
    until("doctor finds no failure", lambda: machine.run("podloopctl doctor"), step=0.5)
    assert "KUBE-FIREWALL" in machine.run("iptables -S INPUT")
    assert " /www tmpfs " in machine.run("podloopctl exec web -- cat /proc/mounts")
    assert machine.run("podloopctl exec greeter -- cat /secret/token") == "change-me"

    machine.run(f"cp {EXAMPLES}/nightly.yaml {MANIFESTS}; podloopctl wait nightly --for finished --timeout 90s")
    machine.run(f"cp {EXAMPLES}/podloop-nightly.* /etc/systemd/system; systemctl enable --now podloop-nightly.timer")
    machine.run("systemctl start podloop-nightly.service")
    assert len(Path("/var/lib/nightly/runs").read_text().splitlines()) == 2

    def journal(priority):
        return machine.run(f"journalctl --output=cat --identifier=podloop --priority={priority}")

    (MANIFESTS / "broken.yaml").write_text("kind: [")
    until("the error has a priority", lambda: "broken.yaml" in journal("warning"), step=0.5)
    assert "runs node" in journal("info") and "runs node" not in journal("warning")


def test_the_lean_settings_go_on_and_off_under_running_pods(machine):
    own = Path("/etc/containerd/config.toml").read_text()
    start_with(machine, "web.yaml", "web")
    assert "podloop-lean on" in machine.run("podloopctl doctor || true")
    before = containers()

    for _ in range(2):
        machine.run("podloop-lean on")
    assert machine.run("podloop-lean status") == "on\n" and containers() == before
    environment = machine.run(f"cat /proc/{machine.unit('containerd', 'MainPID')}/environ").split("\0")
    assert {"GOGC=25", "GODEBUG=disablethp=1"} <= set(environment)
    assert "new pods share shims" in machine.run("podloopctl doctor || true")
    start_with(machine, "config-and-secret.yaml", "greeter")
    start_with(machine, "guarded-release.yaml", "till")
    assert machine.run("pgrep -c containerd-shim") == "2\n"
    before = containers()

    machine.run("podloop-lean off")
    assert machine.run("podloop-lean status") == "off\n" and containers() == before
    assert machine.run("podloopctl exec greeter -- cat /secret/token") == "change-me"
    machine.run("podloop-lean on; dpkg --no-triggers --remove podloop; systemctl restart containerd")
    assert containers() == before and Path("/etc/containerd/config.toml").read_text() == own


def test_containerd_starts_when_podloop_lean_has_gone_without_an_off(machine):
    machine.run("podloop-lean on; rm /usr/sbin/podloop-lean; systemctl restart containerd")
    assert "GOGC" not in machine.run(f"cat /proc/{machine.unit('containerd', 'MainPID')}/environ")


def test_the_lean_settings_find_a_containerd_at_another_address(machine):
    machine.run("""printf '[grpc]\\naddress = "/run/elsewhere.sock"\\n' >> /etc/containerd/config.toml
                   podloop-lean on""")
    assert machine.run("podloop-lean status") == "on\n"


def test_a_containerd_that_fails_with_the_lean_settings_gets_its_own_back(machine):
    picky = Path("/usr/local/bin/picky")
    picky.write_text('#!/bin/sh\n[ -z "$GOGC" ] && exec containerd "$@"\n')
    picky.chmod(0o755)
    machine.run(f"""mkdir /etc/systemd/system/containerd.service.d; cd /etc/systemd/system/containerd.service.d
                    printf '[Service]\\nExecStart=\\nExecStart={picky} --log-level warn\\n' > override.conf
                    systemctl daemon-reload""")
    with pytest.raises(RuntimeError, match="runs as before"):
        machine.run("podloop-lean on")
    assert machine.unit("containerd", "ActiveState") == "active"
    assert os.listdir("/etc/systemd/system/containerd.service.d") == ["override.conf"]


def test_pods_outlast_the_watchdog_an_upgrade_and_a_purge(machine, deb):
    machine.run("""mkdir /etc/systemd/system/podloop.service.d
                   printf '[Service]\\nWatchdogSec=8\\nLimitCORE=0\\n' > /etc/systemd/system/podloop.service.d/test.conf
                   systemctl daemon-reload""")
    start_with(machine, "web.yaml", "web")
    running = containers()
    assert len(running) == 2

    def await_new_agent(old):
        until("another agent runs", lambda: machine.unit("podloop", "MainPID") not in (old, "0"), step=0.5)
        until("it has said that it is ready", lambda: machine.unit("podloop", "SubState") == "running", step=0.2)
        machine.run("podloopctl wait web --timeout 90s")
        assert containers() == running
        return machine.unit("podloop", "MainPID")

    frozen = machine.unit("podloop", "MainPID")
    machine.run(f"kill -STOP {frozen}")
    revived = await_new_agent(frozen)
    assert "Watchdog timeout" in machine.run("journalctl --identifier=systemd")

    machine.run(f"echo '# mine' >> /etc/podloop/config.yaml; dpkg --no-triggers --install {deb}")
    await_new_agent(revived)
    assert "# mine" in Path("/etc/podloop/config.yaml").read_text()

    machine.run(f"systemctl stop podloop; dpkg --no-triggers --install {deb}")
    assert (machine.unit("podloop", "ActiveState"), machine.unit("podloop", "Result")) == ("inactive", "success")

    machine.run("systemctl start podloop; dpkg --no-triggers --purge podloop")
    assert machine.unit("podloop", "ActiveState") == "inactive"
    assert not Path("/etc/podloop").exists() and not list(Path("/etc/systemd/system").glob("*.wants/podloop*"))
    assert containers() == running
    machine.run(f"""ls {MANIFESTS}/web.yaml /var/lib/kubelet/podloop /var/log/pods/*/httpd/0.log
                    ls /var/lib/kubelet/pods/*/volumes/*/www/index.html""")


def test_an_app_its_claim_and_its_service_outlast_a_purge(machine):
    machine.run("systemctl start podloop")
    (APPS / "store").mkdir()
    (APPS / "store/all.yaml").write_text(STORE)
    page = Path("/var/lib/podloop/claims/store/rows/data/db/index.html")
    until("the pod writes to its claim", lambda: page.read_text() == "kept\n", step=0.5)
    assert page.stat().st_uid == 1001
    until("its Service is in the kernel", lambda: "podloop" in machine.run("nft list tables"), step=0.5)

    said = machine.run("dpkg --no-triggers --purge podloop")
    assert f"keeping the apps in {APPS}" in said and "keeping the claims" in said and "nft delete table" in said
    assert (APPS / "store/all.yaml").read_text() == STORE and page.read_text() == "kept\n"
    assert "podloop" in machine.run("nft list tables")


def test_the_operators_flags_may_name_another_apps_folder(machine):
    machine.run("echo PODLOOP_FLAGS=--apps-dir=/var/lib/my-apps > /etc/default/podloop; systemctl start podloop")
    Path("/var/lib/my-apps/store").mkdir(parents=True)
    Path("/var/lib/my-apps/store/all.yaml").write_text(STORE)
    until("its claim is made", Path("/var/lib/podloop/claims/store/rows/data").is_dir, step=0.5)


def test_secrets_reach_pods_from_a_unit_with_private_mounts(machine):
    machine.run("""mkdir /etc/systemd/system/podloop.service.d
                   printf '[Service]\\nProtectSystem=strict\\nPrivateTmp=yes\\n' \\
                       > /etc/systemd/system/podloop.service.d/test.conf
                   systemctl daemon-reload""")
    start_with(machine, "config-and-secret.yaml", "greeter")
    assert machine.run("podloopctl exec greeter -- cat /secret/token") == "change-me"
    assert machine.run("systemctl stop podloop; cat /var/lib/kubelet/pods/*/volumes/*secret/*/token") == "change-me"


def test_the_systemd_cgroup_driver_is_followed(deb):
    with installed(deb, SYSTEMD_CGROUPS) as machine:
        start_with(machine, "web.yaml", "web")
        uid = json.loads(machine.run("podloopctl pods web -o json"))["metadata"]["uid"]
        pod_slice = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
        assert machine.unit(pod_slice, "ActiveState") == "active"
        assert str(64 << 20) in (machine.unit(pod_slice, "MemoryMax"), machine.unit(pod_slice, "MemoryLimit"))

        (MANIFESTS / "web.yaml").unlink()
        until("the pod's slice goes", lambda: machine.unit(pod_slice, "ActiveState") == "inactive", step=0.5)


def test_the_unit_starts_containerd_unless_the_machine_uses_crio(machine):
    machine.run("systemctl stop containerd; systemctl start podloop")
    assert machine.unit("containerd", "ActiveState") == "active"
    Path("/etc/systemd/system/crio.service").write_text(
        "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n")
    machine.run("systemctl stop podloop containerd; systemctl enable crio; systemctl start podloop")
    assert machine.unit("containerd", "ActiveState") == "inactive"


def test_kubeadm_starts_podloop_as_its_kubelet(machine):
    if not (PROGRAMS / "kubeadm").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PODLOOP_KUBERNETES has no bin/kubeadm")
    # As the kubelet's and kubeadm's own packages leave a machine.
    machine.run("""cd /usr/lib/systemd/system; mkdir kubelet.service.d
                   printf '[Service]\\nExecStart=/bin/false\\n' > kubelet.service
                   printf '[Service]\\nExecStart=\\nExecStart=/bin/false\\n' > kubelet.service.d/10-kubeadm.conf
                   systemctl daemon-reload; podloop-kubeadm enable""")
    assert machine.run("kubelet --version").startswith("Kubernetes v1.34")
    tunables = Path("/etc/sysctl.d/60-podloop-kubeadm.conf")
    assert "vm.overcommit_memory = 1" in tunables.read_text()

    version = "kubeadm.k8s.io/v1beta4"
    documents = [
        {"apiVersion": version, "kind": "InitConfiguration", "nodeRegistration": {"criSocket": CRI_ENDPOINT}},
        {"apiVersion": version, "kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.0"},
        {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "cgroupfs",
         "failSwapOn": False},
    ]
    Path("/run/kubeadm.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    for phase in ("certs ca", "kubeconfig kubelet", "kubelet-start"):
        machine.run(f"{PROGRAMS}/kubeadm init phase {phase} --config=/run/kubeadm.yaml")
    assert machine.unit("podloop", "ActiveState") == "active"
    assert "10.96.0.10" in machine.run("podloopctl config")
    start_with(machine, "web.yaml", "web")

    machine.run("systemctl stop podloop; podloop-kubeadm disable")
    assert machine.unit("kubelet", "Id") == "kubelet.service" and not Path("/usr/local/bin/kubelet").exists()
    assert not tunables.exists()


def test_cmake_install_stays_in_its_prefix_and_keeps_the_configuration(tmp_path):
    install = f"DESTDIR={tmp_path} cmake --install {BUILD} --prefix /opt/podloop"
    sh(install)
    give_back_install_manifest()
    prefix = tmp_path / "opt/podloop"
    assert [entry.name for entry in tmp_path.iterdir()] == ["opt"]
    config = prefix / "etc/podloop/config.yaml"
    assert str(MANIFESTS) in sh(f"{prefix}/bin/podloop --config={config} --print-config")

    config.write_text("mine")
    sh(install)
    assert config.read_text() == "mine"
