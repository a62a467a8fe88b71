"""Pulls from a real registry on the node's loopback, and image garbage collection."""

import base64
import json
import socket
from pathlib import Path

import pytest
from harness import container, images, pod, sh, stays, until

OPEN, LOCKED = "127.0.0.1:5000", "127.0.0.1:5001"
USER, PASSWORD = "ann", "open-sesame"
HTPASSWD = "ann:$2b$04$mYgL/awL3LxODF1tocgw2.zEV1ka20qPCT12dzTFkKhWy6bS74ipW\n"
NODE_LOGIN = Path("/var/lib/kubelet/config.json")


def start_registry(node, address, locked):
    name = f"registry-{locked}"
    config = {"version": 0.1, "storage": {"inmemory": {}}, "http": {"addr": address}}
    if locked:
        (node.logs / "htpasswd").write_text(HTPASSWD)
        config["auth"] = {"htpasswd": {"realm": "e2e", "path": str(node.logs / "htpasswd")}}
    (node.logs / f"{name}.yml").write_text(json.dumps(config))
    node.spawn(name, ["docker-registry", "serve", node.logs / f"{name}.yml"])
    host, port = address.split(":")
    until("the registry listens", lambda: socket.create_connection((host, int(port))).close() is None)


def publish(name):
    """Leaves an image of its own in the registry and not on the node."""
    # Under another name, because the CRI service would still know this one for a moment after its removal.
    images.load(["e2e.test/draft:1"], ["sh", "-c", name])
    sh(f"ctr -n k8s.io images push --plain-http --user {USER}:{PASSWORD} {name} e2e.test/draft:1")
    sh("ctr -n k8s.io images rm e2e.test/draft:1")
    return name


def docker_config(password):
    return json.dumps({"auths": {LOCKED: {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}}})


def pull_secret(name, password):
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": docker_config(password)},
    }


def present():
    return set(sh("ctr -n k8s.io images ls -q").split())


@pytest.fixture(scope="module")
def module_node(make_module_node):
    node = make_module_node()
    start_registry(node, OPEN, locked=False)
    start_registry(node, LOCKED, locked=True)
    node.start_agent()
    return node


def test_an_open_registry_needs_no_login(node):
    publish(f"{OPEN}/open:latest")
    node.put(pod("open", container(image=f"{OPEN}/open")))
    node.await_ready("open")
    assert node.container("open")["imageID"].startswith(f"{OPEN}/open@sha256:")


def test_a_refused_pull_is_retried_with_the_login_that_the_node_has_by_then(node):
    node.put(pod("locked", container(image=publish(f"{LOCKED}/locked:1"))))
    waiting = node.await_waiting("locked", "ImagePullBackOff")["state"]["waiting"]
    # In the words of containerd 1.6, or of later ones.
    assert "401 Unauthorized" in waiting["message"] or "authorization failed" in waiting["message"]
    NODE_LOGIN.write_text(docker_config(PASSWORD))
    try:
        node.await_ready("locked")
    finally:
        NODE_LOGIN.unlink()


def test_pull_secrets_are_tried_in_turn_and_stay_out_of_the_log(node):
    node.put(pull_secret("stale", "old-password"))
    node.put(pull_secret("current", PASSWORD))
    secrets = [{"name": name} for name in ("absent", "stale", "current")]
    node.put(pod("secret", container(image=publish(f"{LOCKED}/secret:1")), imagePullSecrets=secrets))
    node.await_ready("secret")
    assert PASSWORD not in node.log() and "old-password" not in node.log()


def test_a_cached_private_image_is_only_for_pods_with_a_login_until_it_is_imported(node):
    image = publish(f"{LOCKED}/private:1")
    node.put(pull_secret("owners", PASSWORD))
    node.put(pod("owner", container(image=image), imagePullSecrets=[{"name": "owners"}]))
    node.await_ready("owner")
    node.restart_agent()
    node.put(pod("stranger", container(image=image)))
    waiting = node.await_waiting("stranger", "ErrImagePull", "ImagePullBackOff")["state"]["waiting"]
    assert "the copy on this machine is only for" in waiting["message"]

    running = node.container_id("owner")
    node.put(pod("owner", container(image=image)))
    until("the edit that drops the login waits", lambda: "only for pods" in node.podloopctl("why", "owner").stdout)
    assert node.container_id("owner") == running

    images.load([image], ["sh", "-c", "imported"])
    node.await_ready("stranger")


def test_a_credential_provider_opens_the_registry_and_why_names_one_that_hangs(fresh_node):
    node = fresh_node
    start_registry(node, LOCKED, locked=True)
    version = "credentialprovider.kubelet.k8s.io/v1"
    auth = {LOCKED: {"username": USER, "password": PASSWORD}}
    answer = {"apiVersion": version, "kind": "CredentialProviderResponse", "cacheKeyType": "Image", "auth": auth}
    scripts = {"vault": f"echo '{json.dumps(answer)}'", "stuck": "exec sleep 100", "broken": "echo sealed >&2; exit 3"}
    providers = []
    for name, script in scripts.items():
        (node.logs / name).write_text(f"#!/bin/sh\n{script}\n")
        (node.logs / name).chmod(0o755)
        providers.append(
            {"name": name, "apiVersion": version, "matchImages": [f"{LOCKED}/{name}"], "defaultCacheDuration": "1m"}
        )
    config = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": providers}
    (node.logs / "providers.json").write_text(json.dumps(config))
    flag = "--image-credential-provider"
    node.start_agent(flags=[f"{flag}-config={node.logs}/providers.json", f"{flag}-bin-dir={node.logs}"])

    for name in ("stuck", "broken", "vault"):
        node.put(pod(name, container(image=publish(f"{LOCKED}/{name}:1"))))
    node.await_ready("vault")
    for name, words in (("stuck", 'provider "stuck"'), ("broken", '"broken" failed: it exited with status 3: sealed')):
        until(f"why names {name}", lambda: words in " ".join(node.podloopctl("why", name).stdout.split()))
    assert PASSWORD not in node.log()


def test_an_import_ends_the_back_off(node):
    node.put(pod("imported", container(image=f"{OPEN}/imported:1")))
    node.await_waiting("imported", "ImagePullBackOff")
    images.load([f"{OPEN}/imported:1"], ["sh"])
    node.await_ready("imported")


def test_garbage_collection_spares_the_sandbox_image_unused_imports_and_what_manifests_name(fresh_node):
    node = fresh_node
    for name in ("junk", "named", "typo", "imported"):
        images.load([f"e2e.test/{name}:1"], [name])
    node.start_agent()
    node.put(pod("user", *(container(name=name, image=f"e2e.test/{name}:1") for name in ("junk", "named", "typo"))))
    node.await_ready("user")
    node.remove("user")
    until("the pod is gone", lambda: not node.runtime_ids("user"))
    node.stop_agent()
    # Its init container never ends, so no container is made from the named image.
    node.put(pod("later", container(image="e2e.test/named:1"), initContainers=[container(name="first")]))
    node.put_file("broken.yaml", "kind: Pod\nspec: {containers: [{image: e2e.test/typo:1")
    node.start_agent({"imageGCHighThresholdPercent": 1, "imageGCLowThresholdPercent": 0, "imageMinimumGCAge": "1s"})
    until("the unused image goes", lambda: "e2e.test/junk:1" not in present())
    kept = {f"e2e.test/{name}:1" for name in ("named", "typo", "imported")}
    stays("the others are kept", lambda: {images.PAUSE, images.BUSYBOX, *kept} <= present(), 2)
