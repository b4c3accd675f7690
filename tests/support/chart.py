"""Renders the Helm chart."""

import functools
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
