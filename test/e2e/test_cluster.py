"""podloop as a node of a real cluster, under the Node authorizer and NodeRestriction."""

import json
import os
import socket
import ssl
from pathlib import Path

import pytest
from harness import IDLE, condition, container, images, is_ready, lines, pod, report, sh, shared, stays, until
from harness.control_plane import PKI, ControlPlane, why_no_kubernetes

CURRENT_PEM = Path("/var/lib/kubelet/pki/kubelet-client-current.pem")
QUICK_LEASE = {"nodeLeaseDurationSeconds": 8}
HERE = {"nodeSelector": {"kubernetes.io/hostname": "node"}}


@pytest.fixture(scope="module")
def control_plane(make_module_node):
    if reason := why_no_kubernetes():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    plane = ControlPlane(make_module_node(), monitor_grace="15s")
    plane.start_agent(QUICK_LEASE | {"rotateCertificates": True})
    return plane


@pytest.fixture
def cluster(control_plane):
    control_plane.node.enter()
    yield control_plane
    assert control_plane.node.agent.poll() is None, "the agent has exited"


def resource(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def requests_for(cluster, signer, node):
    items = cluster.get(f"csr --field-selector spec.signerName=kubernetes.io/{signer}")["items"]
    return [item for item in items if item["spec"]["username"] == f"system:node:{node}"]


def test_the_inline_certificate_is_rotated_and_the_new_one_used(cluster):
    until("it asks for a certificate", lambda: requests_for(cluster, "kube-apiserver-client-kubelet", "node"), step=1)
    until("it is stored", lambda: "prime256v1" in sh(f"openssl x509 -in {CURRENT_PEM} -noout -text"))
    assert CURRENT_PEM.is_symlink()

    def renewed():
        return cluster.get("-n kube-node-lease lease node")["spec"]["renewTime"]

    before = renewed()
    until("the Lease is renewed with it", lambda: renewed() != before, step=1)


def test_controllers_drive_pods_to_their_end(cluster):
    def template(name, app, **spec):
        return {"metadata": {"labels": {"app": name}}, "spec": pod(name, app, **HERE, **spec)["spec"]}

    shop = {"selector": {"matchLabels": {"app": "shop"}}, "template": template("shop", container())}
    job = template("sum", container(script="echo $JOB_COMPLETION_INDEX >> /shared/out"), restartPolicy="Never")
    cluster.apply(
        resource("Deployment", "shop", "apps/v1", spec=shop),
        resource("Job", "sum", "batch/v1", spec={"completions": 2, "completionMode": "Indexed", "template": job}),
    )
    cluster.kubectl("wait job/sum --for=condition=Complete --timeout=90s")
    assert lines("sum") == ["0", "1"]
    cluster.kubectl("rollout status deployment/shop --timeout=90s")
    until("starts are reported", lambda: cluster.get("events --field-selector reason=Started")["items"], step=0.5)
    cluster.kubectl("delete deployment/shop job/sum --cascade=foreground --timeout=90s")


def test_references_come_from_the_cluster_and_never_from_files(cluster):
    cluster.node.put(resource("ConfigMap", "look", data={"colour": "from a file"}))
    mounts = [{"name": "look", "mountPath": "/look"}]
    volumes = [{"name": "look", "configMap": {"name": "look"}}]
    token = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    script = report("cat /look/colour; echo", "echo $KUBERNETES_SERVICE_HOST", f"cat {token}")
    cluster.apply(pod("wired", container(script=script, mounts=mounts), volumes=volumes, **HERE))
    until("it waits", lambda: cluster.get("events --field-selector reason=FailedMount")["items"], step=0.5)
    cluster.apply(resource("ConfigMap", "look", data={"colour": "red"}))
    colour, address, jwt = until("the pod reports", lambda: lines("wired"))
    assert (colour, address) == ("red", "10.96.0.1")
    assert json.loads(cluster.kubectl(
        "create --validate=false -o json -f -",
        json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": jwt}}),
    ))["status"]["authenticated"]

    static = pod("local", container(script=report("cat /look/colour"), mounts=mounts), volumes=volumes)
    assert cluster.node.output(static) == ["from a file"]
    cluster.await_ready("pod local-node")


def test_kubectl_cp_attach_and_debug(cluster):
    app = container(script="read word; echo got $word > /shared/out; " + IDLE, stdin=True)
    cluster.apply(pod("tools", app, **HERE))
    cluster.await_ready("pod tools")
    sent, back = shared("tools") / "sent", shared("tools") / "back"
    sent.write_bytes(os.urandom(1 << 20))
    cluster.kubectl(f"cp {sent} tools:/tmp/file")
    cluster.kubectl(f"cp tools:/tmp/file {back}")
    assert back.read_bytes() == sent.read_bytes()

    cluster.node.spawn("attach", ["sh", "-c", f"(echo hello; sleep 60) | {cluster.command} attach -i tools"])
    assert until("the container reads its input", lambda: lines("tools")) == ["got hello"]

    cluster.kubectl(f"debug tools --image={images.BUSYBOX} -c probe --target=app --profile=general -- ps")
    until("it saw the target's processes", lambda: "sleep 3600" in cluster.kubectl("logs tools -c probe"), step=0.5)
    assert is_ready(cluster.get("pod tools"))


def test_a_claim_on_a_local_volume_outlives_its_pod(cluster):
    size = {"storage": "1Mi"}
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
    volume = {"capacity": size, "accessModes": ["ReadWriteOnce"], "local": {"path": str(shared("disk"))},
              "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}}
    app = container(script="echo kept > /data/out; " + IDLE, mounts=[{"name": "data", "mountPath": "/data"}])
    cluster.apply(
        resource("PersistentVolume", "disk", spec=volume),
        resource("PersistentVolumeClaim", "data", spec=claim),
        pod("writer", app, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    )
    until("the pod writes", lambda: lines("disk"))
    cluster.kubectl("delete pod writer --timeout=90s")
    stays("the data is kept", lambda: lines("disk") == ["kept"], 2)


@pytest.mark.parametrize("mode", ["Filesystem", "Block"])
def test_a_local_block_device_keeps_its_data_for_the_next_pod(cluster, mode):
    name = mode.lower()
    backing = shared(name) / "disk.img"
    device = sh(f"truncate -s 16M {backing} && losetup --find --show {backing}").strip()
    size = {"storage": "16Mi"}
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
    kind = {"accessModes": ["ReadWriteOnce"], "volumeMode": mode, "storageClassName": name}
    volume = kind | {"capacity": size, "local": {"path": device},
                     "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}}
    use = {"volumeDevices": [{"name": "data", "devicePath": "/dev/data"}]}
    file = "/dev/data"
    if mode == "Filesystem":
        use, file = {"mounts": [{"name": "data", "mountPath": "/data", "subPath": "part"}]}, "/data/file"
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    try:
        cluster.apply(resource("PersistentVolume", name, spec=volume),
                      resource("PersistentVolumeClaim", name, spec=kind | {"resources": {"requests": size}}))
        for step, script in enumerate((f"echo kept > {file}; sync {file}", "true")):
            app = container(script=f"{script}; head -c 5 {file} > /shared/{step}; " + IDLE, **use)
            cluster.apply(pod(name, app, volumes=volumes))
            until("the pod reads", lambda: lines(name, str(step)) == ["kept"])
            cluster.node.restart_agent()
            cluster.kubectl(f"delete pod {name} --timeout=90s")
            assert "local-volume" not in sh("findmnt --raw --output TARGET") + sh(f"losetup --associated {device}")
    finally:
        sh(f"losetup --detach {device}")


def test_a_credential_provider_gets_the_token_and_annotations_of_the_pods_account(cluster):
    home = shared("provider")
    (home / "vault").write_text(f"#!/bin/sh\ncat > {home}/request\nexit 1\n")
    (home / "vault").chmod(0o755)
    token = {"serviceAccountTokenAudience": "registry", "cacheType": "Token", "requireServiceAccount": True,
             "requiredServiceAccountAnnotationKeys": ["role"]}
    vault = {"name": "vault", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "matchImages": ["127.0.0.1:5000"],
             "defaultCacheDuration": "1m", "tokenAttributes": token}
    config = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [vault]}
    (home / "config.json").write_text(json.dumps(config))
    cluster.node.stop_agent()
    flags = [f"--image-credential-provider-config={home}/config.json", f"--image-credential-provider-bin-dir={home}"]
    cluster.start_agent(QUICK_LEASE | {"rotateCertificates": True}, flags=flags)

    rbac = "rbac.authorization.k8s.io/v1"
    rule = {"verbs": ["request-serviceaccounts-token-audience"], "apiGroups": [""], "resources": ["registry"]}
    account = resource("ServiceAccount", "builder")
    account["metadata"]["annotations"] = {"role": "reader"}
    cluster.apply(account, resource("ClusterRole", "audience", rbac, rules=[rule]))
    cluster.kubectl("create clusterrolebinding audience --clusterrole=audience --group=system:nodes")
    cluster.apply(pod("private", container(image="127.0.0.1:5000/app:1"), serviceAccountName="builder", **HERE))
    request = json.loads(until("the provider is run", lambda: lines("provider", "request"))[0])
    assert request["serviceAccountAnnotations"] == {"role": "reader"}
    review = resource("TokenReview", "", "authentication.k8s.io/v1",
                      spec={"token": request["serviceAccountToken"], "audiences": ["registry"]})
    user = json.loads(cluster.kubectl("create --validate=false -o json -f -", json.dumps(review)))["status"]["user"]
    assert user["username"] == "system:serviceaccount:default:builder"
    assert request["serviceAccountToken"] not in cluster.node.log()
    cluster.kubectl("delete pod private --timeout=90s")


def test_runtime_class_and_extended_resource(cluster):
    cluster.kubectl("""patch node node --subresource=status -p '{"status":{"capacity":{"example.test/key":"1"}}}'""")
    app = container(resources={"limits": {"example.test/key": "1"}})
    runtime_class = resource("RuntimeClass", "plain", "node.k8s.io/v1", handler="runc")
    cluster.apply(runtime_class, pod("special", app, runtimeClassName="plain"))
    assert cluster.await_ready("pod special")["spec"]["nodeName"] == "node"


def test_a_resize_reaches_the_kernel_and_one_that_can_never_fit_changes_nothing(cluster):
    def sized(cpu, memory):
        return {"requests": {"cpu": cpu, "memory": "16Mi"}, "limits": {"memory": memory}}

    def resize(resources):
        patch = {"spec": {"containers": [{"name": "app", "resources": resources}]}}
        cluster.kubectl(f"patch pod elastic --subresource=resize -p '{json.dumps(patch)}'")

    def app():
        return cluster.get("pod elastic")["status"]["containerStatuses"][0]

    def limit():
        files = "/sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes"
        return int(cluster.kubectl(f"exec elastic -- sh -c 'cat {files} 2>/dev/null; true'"))

    cluster.apply(pod("elastic", container(resources=sized("10m", "64Mi")), **HERE))
    cluster.await_ready("pod elastic")
    resize(sized("20m", "96Mi"))
    until("the status has the new size", lambda: app()["resources"] == sized("20m", "96Mi"), step=0.5)
    assert limit() == 96 << 20

    resize(sized("10000", "128Mi"))
    refusal = until("it is answered", lambda: condition(cluster.get("pod elastic"), "PodResizePending"), step=0.5)
    assert refusal["reason"] == "Infeasible"
    assert (app()["restartCount"], app()["resources"], limit()) == (0, sized("20m", "96Mi"), 96 << 20)
    cluster.kubectl("delete pod elastic --timeout=90s")


def test_a_second_node_joins_is_cut_off_reboots_and_comes_back(cluster, make_node):
    worker = make_node(name="worker", ip="10.77.0.2", pod_subnets=["10.89.0.0/16"])
    cluster.join(worker, QUICK_LEASE | {"serverTLSBootstrap": True}, ["--offline-autonomy"])
    assert "KubeletVersion" not in worker.log("kubeadm")

    request = until("it asks for a certificate", lambda: requests_for(cluster, "kubelet-serving", "worker"), step=1)
    cluster.kubectl(f"certificate approve {request[0]['metadata']['name']}")

    def serves_verified():
        context = ssl.create_default_context(cafile=f"{PKI}/ca.crt")
        with context.wrap_socket(socket.create_connection((worker.ip, 10250)), server_hostname=worker.ip) as connection:
            return connection.getpeercert()

    until("the cluster's CA vouches for its port", serves_verified, step=0.5)

    env = [{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "word"}}}]
    cluster.apply(
        resource("Secret", "login", stringData={"word": "abc"}),
        pod("till", container(script="echo $WORD >> /shared/out; " + IDLE, env=env), nodeName="worker"),
        pod("moved", nodeName="worker"),
        pod("once", container(script="echo ran >> /shared/out"), nodeName="worker", restartPolicy="Never"),
    )
    cluster.await_ready("pod till")
    cluster.await_ready("pod moved")
    cluster.kubectl("wait pod/once --for=jsonpath={.status.phase}=Succeeded --timeout=90s")

    running = worker.tasks()
    cluster.set_link(worker, up=False)
    until("the cluster gives its pods up", lambda: not is_ready(cluster.get("pod till")), step=1)
    assert is_ready(cluster.get("node node"))
    assert worker.tasks() == running
    cluster.set_link(worker, up=True)
    cluster.await_ready("node worker")
    cluster.await_ready("pod till")
    assert worker.tasks() == running

    cluster.set_link(worker, up=False)
    worker.power_cut()
    worker.start_agent_again()
    assert worker.output(pod("offline", container(script=report("echo up")))) == ["up"]
    until("the local copy runs", lambda: lines("till") == ["abc", "abc"])
    cluster.kubectl("delete pod moved --force --grace-period=0")
    cluster.set_link(worker, up=True)

    def restarts():
        return cluster.get("pod till")["status"]["containerStatuses"][0]["restartCount"]

    until("the cluster hears of the reboot", lambda: restarts() == 1, step=1)
    until("the pod that was deleted meanwhile goes", lambda: "moved" not in worker.pods())
    cluster.await_ready("pod offline-worker")
    assert lines("once") == ["ran"]
