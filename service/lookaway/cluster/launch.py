"""`lookaway serve --replicas N`: joins or starts a Ray, and deploys the service on it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lookaway.cluster.local_ray import local_ray
from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings
from lookaway.gateway.listeners import Listeners


def serve(settings: Settings) -> None:
    if settings.gateways > 1:
        raise LookawayError("--gateways: this command runs one; for more, use a Serve config")
    if "://" in (settings.ray_address or ""):
        raise LookawayError("--ray-address: give the head's HOST:PORT, from a node of the cluster")
    listeners = Listeners(settings)
    settings = settings.model_copy(deep=True)
    settings.replicas, most = settings.replica_range
    settings.port, settings.page_port = listeners.port, listeners.page_port
    if settings.ray_address:
        _make_paths_absolute(settings)
        connection = _cluster(settings.ray_address)
    else:
        cores = len(os.sched_getaffinity(0))
        settings.cpus_per_replica = settings.cpus_per_replica or max(cores // most, 1)
        # Room for a replacement, while the replica that it replaces drains.
        connection = local_ray((most + 1) * settings.cpus_per_replica)
    with connection:
        from lookaway.cluster.driver import deploy  # Imports Ray, which `local_ray` must do first.

        deploy(settings, listeners)


def _make_paths_absolute(settings: Settings) -> None:
    """A cluster's workers have another working directory."""
    settings.data_dir = settings.data_dir.absolute()
    settings.profile = settings.profile and settings.profile.absolute()
    if settings.model and Path(settings.model).is_dir():
        settings.model = str(Path(settings.model).absolute())


@contextmanager
def _cluster(address: str) -> Iterator[str]:
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise LookawayError(
            f"cannot join the Ray cluster at {address} ({type(error).__name__}); give its head's "
            "HOST:PORT, on a machine that has joined it, with its token in RAY_AUTH_TOKEN"
        ) from None
    try:
        yield address
    finally:
        ray.shutdown()
