"""Renders the Helm chart, and reads its manifests."""

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
CHART = DEPLOY / "helm" / "lookaway"


class ChartError(Exception):
    """What helm said as it refused."""


def program(name: str) -> str:
    path = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return path or pytest.skip(f"needs {name}, which `make setup` provides")


@functools.cache
def helm(*arguments: str) -> str:
    done = subprocess.run([program("helm"), *arguments], capture_output=True, text=True)
    if done.returncode:
        raise ChartError(done.stdout + done.stderr)
    return done.stdout


def render(*set_flags: str, release: str = "lookaway") -> list[dict]:
    """The manifests, given values as `--set` takes them: render("engine.gpus=0")."""
    text = helm("template", release, str(CHART), *(f"--set={flag}" for flag in set_flags))
    return [manifest for manifest in yaml.load_all(text, yaml.CSafeLoader) if manifest]


def only(manifests: list[dict], kind: str) -> dict:
    (manifest,) = (manifest for manifest in manifests if manifest["kind"] == kind)
    return manifest


def serve_config(manifests: list[dict]) -> dict:
    return yaml.safe_load(only(manifests, "RayService")["spec"]["serveConfigV2"])


def ray_cluster(manifests):
    return only(manifests, "RayService")["spec"]["rayClusterConfig"]


def pods(manifests):
    """Each pod or pod template, by its component."""
    found = []
    for manifest in manifests:
        if manifest["kind"] == "RayService":
            cluster = manifest["spec"]["rayClusterConfig"]
            groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
            found += [group["template"] for group in groups]
        elif manifest["kind"] in ("Deployment", "StatefulSet"):
            found.append(manifest["spec"]["template"])
        elif manifest["kind"] == "Pod":
            found.append(manifest)
    return {labels(pod)["app.kubernetes.io/component"]: pod for pod in found}


def labels(manifest):
    return manifest["metadata"]["labels"]


def container(pod):
    return pod["spec"]["containers"][0]


def environment(pod):
    """As the kubelet makes it, where each key of a Secret holds <SECRET/KEY>."""
    env = {}
    for variable in container(pod)["env"]:
        source = variable.get("valueFrom", {})
        if secret := source.get("secretKeyRef"):
            env[variable["name"]] = "<{name}/{key}>".format(**secret)
        elif resource := source.get("resourceFieldRef"):
            env[variable["name"]] = "<{resource}/{divisor}>".format(**resource)
        else:
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], variable["value"])
    return env


def selects(selector, pod_labels):
    rules = selector.get("matchExpressions", [])
    assert all(rule["operator"] == "In" for rule in rules)
    return selector.get("matchLabels", {}).items() <= pod_labels.items() and all(
        pod_labels.get(rule["key"]) in rule["values"] for rule in rules
    )


def selected(selector, manifests):
    return {name for name, pod in pods(manifests).items() if selects(selector, labels(pod))}
