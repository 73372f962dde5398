"""deploy/ builds with kustomize, fits the Kubernetes schemas, and agrees with the command line and the Dockerfile."""

import json
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from flowops.cli.commands.serve import command as serve

REPO = Path(__file__).parents[2]
KUBERNETES = "1.33"


@pytest.fixture(scope="module")
def resources():
    built = subprocess.run(["kustomize", "build", REPO / "deploy"], capture_output=True, check=True).stdout
    return {resource["kind"]: resource for resource in yaml.safe_load_all(built)}


@pytest.fixture
def pod(resources):
    return resources["Deployment"]["spec"]["template"]


def test_every_resource_matches_its_schema(resources):
    assert set(resources) == {"ConfigMap", "Deployment", "Service", "PodDisruptionBudget", "HorizontalPodAutoscaler"}
    for resource in resources.values():
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    misspelt = {**resources["Service"], "spec": {"sessionAfinity": "ClientIP"}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, KUBERNETES, strict=True)


def test_resource_references_resolve(resources, pod):
    labels, (container,) = pod["metadata"]["labels"], pod["spec"]["containers"]
    assert resources["Service"]["spec"]["selector"] == labels
    assert resources["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert container["envFrom"][0]["configMapRef"]["name"] == resources["ConfigMap"]["metadata"]["name"]
    assert set(re.findall(r"\$\((\w+)\)", " ".join(container["args"]))) <= set(resources["ConfigMap"]["data"])


def test_pod_and_the_image_start_a_command_that_exists(pod):
    dockerfile = (REPO / "Dockerfile").read_text()
    (container,) = pod["spec"]["containers"]
    for name, *args in (container["args"], json.loads(re.search(r"^CMD (.*)", dockerfile, re.M)[1])):
        assert name == "serve"
        assert f"0.0.0.0:{container['ports'][0]['containerPort']}" in args
        serve.make_context(name, args)
    assert f"\nUSER {pod['spec']['securityContext']['runAsUser']}:" in dockerfile
    for source in re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.M):
        assert all((REPO / path).exists() for path in source.split())
