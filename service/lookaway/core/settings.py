"""What `lookaway serve` can be told, by flags or by `LOOKAWAY_*` variables."""

import ipaddress
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from radix_ext.policy.option import parse_option_text


def _split(value: str | list[str]) -> list[str]:
    text = value if isinstance(value, str) else ",".join(value)
    return [word.strip() for word in text.split(",") if word.strip()]


Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Port = Annotated[int, Field(ge=0, le=65535)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _checked_policy(text: str) -> str:
    parse_option_text(text)
    return text


class _Group(BaseSettings):
    """A subclass's docstring is its heading in `lookaway serve --help`."""

    model_config = SettingsConfigDict(
        env_prefix="LOOKAWAY_", env_ignore_empty=True, use_attribute_docstrings=True
    )


class _Model(_Group):
    """The model"""

    model: str | None = None
    """A folder or a Hugging Face name. By default, one that suits the machine."""
    profile: Path | None = None
    """The profile of a model family of your own."""
    trust_remote_code: bool = False
    """Run the model's own Python files, as Kimi-VL needs."""
    policy: Annotated[str, AfterValidator(_checked_policy)] | None = None
    """For requests with no `vision` option. By default the profile's, which is normally auto."""
    engine_options: dict[str, Any] = {}
    """SGLang's server arguments, such as {"page_size": 16}."""
    tensor_parallel: PositiveInt = 1
    """The number of devices that each replica splits the model over."""


class _Access(_Group):
    """Addresses and access"""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs API keys."""
    port: Port = 8000
    """The API's port. 0 takes a free one."""
    page: bool = True
    """Serve the chat page."""
    page_port: Port | None = None
    """The page's port. By default the one after the API's, or else a free one."""
    api_keys: Words = Field(default=[], repr=False)
    """The keys that clients may use. Prefer the variable: anyone can read a command line."""
    image_hosts: Words = []
    """The hosts that an `image_url` may name, each as HOST or HOST:PORT."""


class _Limits(_Group):
    """Limits"""

    max_body_mib: PositiveInt = 64
    """The largest request, images included."""
    max_images: PositiveInt = 32
    """The most images in a request, over all its turns."""
    max_tokens: PositiveInt = 32768
    """The longest answer."""
    max_requests: PositiveInt = 1024
    """The most requests at once, running and queued."""


class _Batches(_Group):
    """Batches"""

    max_file_mib: PositiveInt = 8192
    """The largest file of batch items."""
    files_dir: Path | None = None
    """Holds uploads and batches' items. By default the data directory, or else an outside Redis."""
    redis_url: str | None = Field(default=None, repr=False)
    """An outside Redis for batches. By default, a private one in the data directory."""
    batch_concurrency: int | None = Field(default=None, ge=0)
    """Batch items at once; 0 runs none here. By default, a few more than the engines can run."""
    lease_seconds: float = Field(default=30, ge=1)
    """An item goes to another worker if its own is silent for this long."""
    retention_days: float = Field(default=30, gt=0, le=3650)
    """Files, batches and results are deleted this long after they were created."""


class _LifeCycle(_Group):
    """Starting and stopping"""

    data_dir: Path = user_data_path("lookaway")
    """Holds batches, the engine's log and the page's uploads."""
    ready_file: Path | None = None
    """Once the service can answer, it writes its addresses to this file, as JSON."""
    drain_seconds: float = Field(default=120, ge=0)
    """How long answers may go on after SIGTERM."""
    stall_seconds: PositiveInt = 300
    """An engine that is silent for this long is restarted."""


class _Ray(_Group):
    """Several replicas, on Ray"""

    replicas: PositiveInt | None = None
    """Run this many replicas on Ray Serve. By default there is one, and no Ray."""
    max_replicas: PositiveInt | None = None
    """Add replicas under load, up to this many."""
    ray_address: str | None = None
    """HOST:PORT of the head of a cluster that this machine belongs to. By default, a local Ray."""
    gpus_per_replica: int | None = Field(default=None, ge=0)
    """By default --tensor-parallel if Ray has a GPU, and else 0."""
    cpus_per_replica: PositiveInt | None = None
    """By default an equal share of this machine's cores, or 4 on a cluster."""
    gateways: PositiveInt = 1
    """In a Serve config: how many gateways share the replicas and the batch work."""
    gateway_resource: str | None = None
    """In a Serve config: a custom resource, of which each gateway takes one in place of a CPU."""
    routing: Literal["image", "ray"] = "image"
    """`image` prefers a replica that has the image. `ray` only counts each one's requests."""
    target_load: float = Field(default=0.8, gt=0)
    """The share of each KV pool, held or queued, that autoscaling aims at."""
    scale_up_seconds: float = Field(default=30, ge=0)
    """Replicas are added once the load has been too high for this long."""
    scale_down_seconds: float = Field(default=600, ge=0)
    """Replicas are removed once the load has been too low for this long."""


class Settings(_Model, _Access, _Limits, _Batches, _LifeCycle, _Ray):
    @property
    def on_ray(self) -> bool:
        return bool(self.replicas or self.max_replicas or self.ray_address)

    @property
    def replica_range(self) -> tuple[int, int]:
        least = self.replicas or 1
        return least, self.max_replicas or least

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mib << 20

    @property
    def retention_seconds(self) -> int:
        return math.ceil(self.retention_days * 86400)

    @model_validator(mode="after")
    def _replicas_fit(self) -> Self:
        least, most = self.replica_range
        if most < least:
            raise ValueError(f"--max-replicas is below --replicas; give at least {least}")
        self.tensor_parallel = self.engine_options.get("tp_size", self.tensor_parallel)
        if self.gpus_per_replica and self.gpus_per_replica < self.tensor_parallel:
            raise ValueError(
                f"--gpus-per-replica is below --tensor-parallel; give {self.tensor_parallel}"
            )
        return self

    @model_validator(mode="after")
    def _needs_keys_beyond_loopback(self) -> Self:
        if not self.api_keys and not is_loopback(self.host):
            raise ValueError(
                f"other machines can reach {self.host or 'an empty host'}; set LOOKAWAY_API_KEYS, "
                "or keep --host 127.0.0.1"
            )
        return self
