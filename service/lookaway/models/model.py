"""Finds a model and its profile, downloading it if need be."""

import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from lookaway.core.errors import ModelError
from radix_ext.policy.option import OptionError, parse_option, parse_option_text
from radix_ext.policy.profiles import CONFIG_KEY, Profile, ProfileError, find_profile
from radix_ext.settings import PROFILE_VARIABLE

GPU_MODEL = "Qwen/Qwen3-VL-8B-Thinking"
CPU_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def count_gpus() -> int:
    """Asks the CUDA driver, which honours CUDA_VISIBLE_DEVICES and loads faster than torch."""
    count = ctypes.c_int(0)
    with suppress(OSError):
        if (driver := ctypes.CDLL("libcuda.so.1")).cuInit(0) == 0:
            driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def has_gpu() -> bool:
    return count_gpus() > 0


def default_model() -> str:
    return GPU_MODEL if has_gpu() else CPU_MODEL


def use_profile(path: Path | None) -> None:
    """For this process and the engines that it starts."""
    if path:
        os.environ[PROFILE_VARIABLE] = str(path)


def read_config(name: str) -> dict[str, Any]:
    """`name` is a config.json, its folder, or a name on the Hugging Face Hub."""
    with _explained(name):
        path = Path(name, "config.json") if Path(name).is_dir() else Path(name)
        if not Path(name).exists():
            path = Path(hf_hub_download(name, "config.json"))
        return json.loads(path.read_bytes())


@dataclass(frozen=True)
class Model:
    name: str
    """A folder, or a name on the Hugging Face Hub."""
    profile: Profile

    @classmethod
    def find(cls, name: str) -> "Model":
        """Reads the config alone, so that a model we cannot serve is never downloaded."""
        config = read_config(name)
        try:
            profile = find_profile(config.get("architectures") or (), config.get(CONFIG_KEY))
            parse_option(profile.vision)
        except ProfileError as error:
            raise ModelError(f"cannot serve {name}: {error}") from None
        except OptionError as error:
            raise ModelError(f"cannot serve {name}: the profile's {error}") from None
        return cls(name, profile)

    def default_option(self, policy: str | None) -> dict[str, Any]:
        """For requests that have none. `policy` is the operator's, as `--policy` spells it."""
        return parse_option_text(policy).given if policy else self.profile.vision

    def fetch(self, with_code: bool = False, weights: bool = True) -> Path:
        """A local folder. Given a Hub name, SGLang spends long asking for files that are absent."""
        if Path(self.name).is_dir():
            return Path(self.name).resolve()
        with _explained(self.name):
            patterns = ["*.json", "*.jinja", "*.txt", "*.model"]
            patterns += ["*.safetensors"] if weights else []
            patterns += ["*.py"] if with_code else []
            return Path(snapshot_download(self.name, allow_patterns=patterns, tqdm_class=_LateBar))


class _LateBar(tqdm):
    """The Hub's own bar, hidden in a pipe and when the files are already here."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs | {"delay": 2, "disable": not sys.stderr.isatty()})


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, httpx.HTTPError, ValueError) as error:
        raise ModelError(
            f"cannot get the model {name} ({type(error).__name__}); give a folder with its "
            f"config.json, or a Hugging Face name that this machine can reach, like {CPU_MODEL}"
        ) from None
