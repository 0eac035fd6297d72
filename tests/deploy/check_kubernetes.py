import contextlib
import copy
import json
import os
import secrets
import shutil
import signal
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest
import yaml
from stand_in import DEPLOY, DIRECT, daemon, http_status, localize, place

from harness import eventually, opjudge
from postgres import PASSWORD, Postgres, free_ports

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def build(overlay):
    text = subprocess.check_output(["kustomize", "build", DEPLOY / "kubernetes" / overlay])
    return {item["kind"]: item for item in yaml.safe_load_all(text)}


@pytest.fixture(scope="module")
def api(tls, tmp_path_factory):
    """Sends a request to an API server of its own, and gives the status and the answer."""
    folder = tmp_path_factory.mktemp("cluster")
    client, peer, port = free_ports(3)
    store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    token = secrets.token_hex()
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    etcd = ["etcd", f"--data-dir={folder}/etcd", f"--initial-cluster=default={peers}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
    server = [
        "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={tls}/server.crt",
        f"--tls-private-key-file={tls}/server.key",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        "--service-account-issuer=test",
        f"--service-account-key-file={tls}/server.crt",
        f"--service-account-signing-key-file={tls}/server.key",
        "--service-cluster-ip-range=192.0.2.0/24",
        # No controller runs that would make a namespace's account.
        "--disable-admission-plugins=ServiceAccount",
    ]
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=tls / "ca.crt"))
    opener = urllib.request.build_opener(DIRECT, trust)

    def ask(path, body=None):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        url = f"https://localhost:{port}{path}?fieldValidation=Strict"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        try:
            answer = opener.open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        return answer.status, answer.headers.get("Warning") or answer.read().decode()

    def ready():
        assert running.process.poll() is None, running.log.read_text()
        with contextlib.suppress(OSError):
            return ask("/readyz")[0] == 200

    with (
        daemon(etcd, folder / "etcd.log", env={"PATH": os.environ["PATH"]}),
        daemon(server, folder / "api.log", env={"PATH": os.environ["PATH"]}) as running,
    ):
        eventually(ready)
        yield ask


def create(api, namespace, item):
    group = "apis" if "/" in item["apiVersion"] else "api"
    plural = (item["kind"].lower() + "s").replace("ys", "ies")
    return api(f"/{group}/{item['apiVersion']}/namespaces/{namespace}/{plural}", item)


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_a_restricted_namespace_takes_the_manifests_and_their_pod(api, overlay):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    assert api("/api/v1/namespaces", {"metadata": {"name": overlay, "labels": labels}})[0] == 201
    items = build(overlay)
    template = items["Deployment"]["spec"]["template"]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        **copy.deepcopy(template),
    }
    pod["metadata"]["generateName"] = "opjudge-"
    for item in (*items.values(), pod):
        status, answer = create(api, overlay, item)
        # A warning would stand in the answer's place.
        assert (status, answer[0]) == (201, "{"), answer

    del pod["spec"]["securityContext"]["seccompProfile"]
    assert create(api, overlay, pod)[0] == 403
    pod["spec"]["misspelt"] = True
    assert create(api, overlay, pod)[0] == 400


def test_the_service_and_the_policies_find_the_pod():
    items = build("base")
    template = items["Deployment"]["spec"]["template"]
    labels = template["metadata"]["labels"]
    assert items["Service"]["spec"]["selector"] == labels
    assert items["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"] == labels
    assert items["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    (container,) = template["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert {port["targetPort"]: port["port"] for port in items["Service"]["spec"]["ports"]} == ports
    rules = items["NetworkPolicy"]["spec"]["ingress"]
    assert {rule["ports"][0]["port"] for rule in rules} == {*ports}
    assert f"--listen=0.0.0.0:{ports['grpc']}" in container["args"]
    assert f"--metrics=0.0.0.0:{ports['metrics']}" in container["args"]


def as_kubelet(overlay, contents):
    """Mounts the pod's volumes. Gives its container, and `daemon`'s arguments for that."""
    items = build(overlay)
    pod = items["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    contents = {items["ConfigMap"]["metadata"]["name"]: items["ConfigMap"]["data"], **contents}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        folder = place(mount["mountPath"])
        folder.mkdir()
        source = volumes[mount["name"]].get("secret") or volumes[mount["name"]].get("configMap")
        if source:
            files = contents[source.get("secretName") or source["name"]]
            paths = {item["key"]: item["path"] for item in source.get("items", [])}
            for key in paths or files:
                (folder / paths.get(key, key)).write_text(files[key])
                (folder / paths.get(key, key)).chmod(source.get("defaultMode", 0o644))
    variables = {"PATH": os.environ["PATH"], "CUDA_VISIBLE_DEVICES": ""}
    for variable in container["env"]:
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        value = contents[secret["name"]][secret["key"]] if secret else localize(variable["value"])
        variables[variable["name"]] = value
    command = [shutil.which("opjudge"), *map(localize, container["args"])]
    return container, command, {"cwd": localize(container["workingDir"]), "env": variables}


def secrets_of(tls, password):
    files = {name: (tls / name).read_text() for name in ("ca.crt", "server.crt", "server.key")}
    return {
        "opjudge-tls": files,
        "opjudge-database": {"password": password, "ca.crt": files["ca.crt"]},
    }


def test_the_pods_command_serves_and_its_probes_tell_how_it_is(tls):
    container, command, options = as_kubelet("base", secrets_of(tls, "unused"))
    with daemon([*command, "--db=pod.db"], "log", **options) as server:
        port = server.port("metrics port=")
        assert {container[probe]["httpGet"]["port"] for probe in PROBES} == {"metrics"}
        (path,) = {container[probe]["httpGet"]["path"] for probe in PROBES}
        eventually(lambda: http_status(port, path) == 200)
        checked = opjudge("doctor", "--server", server.address(), "--tls", tls)
        assert checked.returncode == 0, checked.stdout

        server.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        with pytest.raises(TimeoutError):
            http_status(port, path, timeout=0.5)
        server.process.send_signal(signal.SIGCONT)
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_the_pod_verifies_its_database_and_has_its_password(tls, tmp_path_factory):
    database = Postgres(tmp_path_factory.mktemp("postgres"))
    with (database.folder / "data/postgresql.conf").open("a") as settings:
        settings.write(
            f"ssl=on\nssl_cert_file='{tls}/server.crt'\nssl_key_file='{tls}/server.key'\n"
        )
    _, command, options = as_kubelet("base", secrets_of(tls, PASSWORD))
    config = place("/etc/opjudge/config/serve.toml")
    own = f"judge@localhost:{database.port}/postgres"
    config.write_text(config.read_text().replace("opjudge@postgres/opjudge", own))
    assert own in config.read_text()
    database.start()
    try:
        with daemon(command, "log", **options) as server:
            assert opjudge("runs", "--server", server.address(), "--tls", tls).returncode == 0
        assert opjudge("certs", "init", "other").returncode == 0
        shutil.copy("other/ca.crt", place("/etc/opjudge/database"))
        with daemon(command, "log", **options) as server:
            assert server.process.wait(120) == 2
            assert "certificate" in server.log.read_text()
    finally:
        database.crash()


def test_the_gpu_pods_command_gets_as_far_as_looking_for_a_gpu(tls):
    container, command, options = as_kubelet("gpu", secrets_of(tls, "unused"))
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    with daemon([*command, "--db=pod.db"], "log", **options) as server:
        assert server.process.wait(120) == 2
        assert "CUDA" in server.log.read_text()
