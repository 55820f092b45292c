"""The Kubernetes manifests on a real API server, and the compose file."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from askahead.spec.steps import SERVER, image_name
from testkit import ROOT
from testkit.programs import free_port, installed, listening
from testkit.server import eventually

CONTAINERS = ROOT / "containers"
KSERVES_OWN = ("minReplicas", "maxReplicas", "scaleMetric", "scaleTarget")


def manifest(name):
    text = (CONTAINERS / "kubernetes" / name).read_text()
    assert image_name(SERVER, "REGISTRY") in text
    return text.replace("REGISTRY", "r.example/bots")


@pytest.fixture(scope="module")
def dry_run(tmp_path_factory):
    """In a namespace that admits only what the `restricted` pod security standard allows."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    etcd, peer, api = (free_port() for _ in range(3))
    (folder / "tokens").write_text(f"{token},test,1,system:masters")
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    key = ec.generate_private_key(ec.SECP256R1())
    (folder / "key").write_bytes(key.private_bytes(*pem, serialization.NoEncryption()))
    store = [
        *(f"--{kind}-client-urls=http://127.0.0.1:{etcd}" for kind in ("listen", "advertise")),
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    server = [
        f"--etcd-servers=http://127.0.0.1:{etcd}",
        f"--secure-port={api}",
        *(f"--{kind}-address=127.0.0.1" for kind in ("bind", "advertise")),
        *(f"--service-account-{kind}-file=key" for kind in ("key", "signing-key")),
        "--service-account-issuer=test",
        "--cert-dir=.",
        "--token-auth-file=tokens",
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount",
    ]
    client = [installed("kubectl"), f"--server=https://127.0.0.1:{api}", f"--token={token}"]
    client += ["--certificate-authority=apiserver.crt", "--cache-dir=cache"]

    def kubectl(*words, text=None):
        options = {"cwd": folder, "env": os.environ | {"KUBECONFIG": os.devnull}, "text": True}
        return subprocess.run([*client, *words], input=text, capture_output=True, **options)

    with (
        listening(etcd, "etcd", *store, cwd=folder),
        listening(api, "kube-apiserver", *server, cwd=folder),
    ):
        modes = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        eventually(lambda: kubectl("label", "namespace", "default", *modes).returncode == 0)
        strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        yield lambda text: kubectl("apply", *strictly, "--filename=-", text=text)


def test_the_servers_manifests_pass_a_dry_run_that_can_fail(dry_run):
    text = manifest("server.yaml")
    applied = dry_run(text)
    assert (applied.returncode, applied.stdout.count("created")) == (0, 4), applied.stderr
    assert "unknown field" in dry_run(text.replace("startupProbe", "startProbe")).stderr
    assert "PodSecurity" in dry_run(text.replace("NonRoot: true", "NonRoot: false")).stderr


def test_kserves_predictor_is_a_valid_pod(dry_run):
    """KServe's own definition is not installed; all but four keys of a predictor are a pod's."""
    predictor = yaml.safe_load(manifest("kserve.yaml"))["spec"]["predictor"]
    spec = {key: value for key, value in predictor.items() if key not in KSERVES_OWN}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "predictor"}, "spec": spec}
    applied = dry_run(json.dumps(pod))
    assert applied.returncode == 0, applied.stderr


def test_compose_reads_its_file_and_has_no_default_password():
    def config(**environment):
        words = [installed("docker-compose"), "config", "--format=json"]
        return subprocess.run(words, cwd=CONTAINERS, env=environment, capture_output=True)

    assert b"choose a" in config().stderr
    chosen = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD"], "chosen")
    services = json.loads(config(**chosen).stdout)["services"]
    assert services.keys() == {"minio", "postgres", "server"}
    assert services["server"]["image"] == image_name(SERVER)
    assert Path(services["server"]["volumes"][0]["source"]).is_file()
