"""clusterTrustBundle and podCertificate volumes, against a real API server. The test is the signer."""

import json
import os
import signal
import textwrap
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from harness import container, pod, sh, shared, until
from harness.control_plane import CONF, JOINED_CONFIG, PKI, ControlPlane, why_no_kubernetes

GROUP = "certificates.k8s.io"
API_FLAGS = [
    "--feature-gates=ClusterTrustBundle=true,ClusterTrustBundleProjection=true,PodCertificateRequest=true",
    f"--runtime-config={GROUP}/v1beta1/clustertrustbundles=true,{GROUP}/v1alpha1/podcertificaterequests=true",
]
SIGNER = "example.com/tills"
KEY_TYPES = ["ECDSAP384", "ED25519", "RSA3072"]


def stamp(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def trust_bundle(name, authority, live):
    metadata = {"name": f"{SIGNER.replace('/', ':')}:{name}", "labels": {"live": live}}
    spec = {"signerName": SIGNER, "trustBundle": Path(f"{PKI}/{authority}.crt").read_text()}
    return {"apiVersion": f"{GROUP}/v1beta1", "kind": "ClusterTrustBundle", "metadata": metadata, "spec": spec}


def unanswered(cluster):
    def all_made():
        requests = cluster.get("podcertificaterequests")["items"]
        waiting = [request for request in requests if not request.get("status")]
        return waiting if len(waiting) == len(KEY_TYPES) else None

    return until("there is a request for each source", all_made, step=0.3)


def signed(request, folder):
    body = textwrap.fill(request["spec"]["pkixPublicKey"], 64)
    (folder / "public.pem").write_text(f"-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n")
    sh(f"openssl x509 -new -subj /CN=till -days 1 -force_pubkey {folder}/public.pem -set_serial 1"
       f" -CA {PKI}/ca.crt -CAkey {PKI}/ca.key -out {folder}/leaf.pem")
    dates = sh(f"openssl x509 -in {folder}/leaf.pem -noout -dates -dateopt iso_8601").splitlines()
    start, end = (datetime.fromisoformat(line.split("=")[1]) for line in dates)
    issued = {"type": "Issued", "status": "True", "reason": "Issued", "message": "",
              "lastTransitionTime": stamp(datetime.now(timezone.utc))}
    return request | {"status": {
        "conditions": [issued], "certificateChain": (folder / "leaf.pem").read_text(),
        "notBefore": stamp(start), "notAfter": stamp(end), "beginRefreshAt": stamp(start + timedelta(hours=12)),
    }}


def sign_all(cluster, requests, folder):
    answers = {"apiVersion": "v1", "kind": "List", "items": [signed(request, folder) for request in requests]}
    cluster.kubectl("replace --validate=false --subresource=status -f -", json.dumps(answers))


def test_a_pod_gets_its_certificates_and_keeps_them_over_an_agent_restart(fresh_node, tmp_path):
    if reason := why_no_kubernetes():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    node = fresh_node
    cluster = ControlPlane(node, api_flags=API_FLAGS, controllers=False)
    # With so rare a sync, only the news from the API server can change the files in time.
    node.start_agent(JOINED_CONFIG | {"syncFrequency": "1h"},
                     [f"--kubeconfig={CONF}/kubelet.conf", f"--node-ip={node.ip}", "--offline-autonomy"])

    live = {"signerName": SIGNER, "labelSelector": {"matchLabels": {"live": "yes"}}, "path": "roots.pem"}
    sources = [{"clusterTrustBundle": live}] + [
        {"podCertificate": {"signerName": SIGNER, "keyType": kind, "credentialBundlePath": f"{kind}.pem"}}
        for kind in KEY_TYPES
    ]
    app = container(script="cat /id/*.pem > /dev/null && echo >> /shared/starts; exec sleep 3600",
                    mounts=[{"name": "id", "mountPath": "/id"}])
    until("the namespace exists", lambda: cluster.get("namespace default"))
    cluster.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
        trust_bundle("old", "ca", "yes"),
        trust_bundle("new", "front-proxy-ca", "no"),
        pod("till", app, volumes=[{"name": "id", "projected": {"sources": sources}}], nodeName=node.name,
            automountServiceAccountToken=False, securityContext={"runAsUser": 7}),
    )
    requests = unanswered(cluster)
    until("the pod says what it waits for", lambda: "waits for the signer" in json.dumps(node.pod("till")))
    sign_all(cluster, requests, tmp_path)

    def starts():
        return (shared("till") / "starts").read_text().count("\n")

    until("the pod reads its files", starts)
    volume = Path(f"/var/lib/kubelet/pods/{node.pod('till')['metadata']['uid']}/volumes/kubernetes.io~projected/id")

    def credentials():
        return {(volume / f"{kind}.pem").read_text() for kind in KEY_TYPES}

    def check_credentials():
        for file in (volume / f"{kind}.pem" for kind in KEY_TYPES):
            assert file.read_text().startswith("-----BEGIN PRIVATE KEY-----\n")
            assert sh(f"openssl pkey -in {file} -pubout") == sh(f"openssl x509 -in {file} -noout -pubkey")
            assert (file.stat().st_mode & 0o777, file.stat().st_uid) == (0o600, 7)

    check_credentials()
    first = credentials()
    assert (volume / "roots.pem").read_text() == Path(f"{PKI}/ca.crt").read_text()
    cluster.apply(trust_bundle("new", "front-proxy-ca", "yes"))
    until("the new root arrives", lambda: (volume / "roots.pem").read_text().count("BEGIN") == 2)

    node.restart_agent()
    requests = unanswered(cluster)
    os.kill(until("the agent knows the container", lambda: node.pid("till")), signal.SIGKILL)
    until("the container restarts with the files that it had", lambda: starts() == 2)
    assert credentials() == first
    sign_all(cluster, requests, tmp_path)
    until("the new certificates arrive", lambda: not credentials() & first)
    check_credentials()

    assert sh(f"stat --file-system --format=%T {volume}").strip() in ("tmpfs", "ramfs")
    records = [file.read_bytes() for file in Path("/var/lib/kubelet/podloop").rglob("*.ckpt")]
    assert records
    told = b"".join(records).decode() + node.log() + cluster.kubectl("get events -o json")
    assert not [text for text in first | credentials() if text.splitlines()[1] in told]
