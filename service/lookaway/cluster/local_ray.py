"""A Ray of our own, which no other machine or user can reach."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lookaway.system.scratch import SHORT_TEMP, scratch_folder

_OBJECT_STORE_BYTES = 100 << 20
# Ray's housekeeping shares the cores with the engines, and its chatter the terminal with our log.
_QUIET = {
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "60000",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_raylet_report_resources_period_milliseconds": "1000",
    "RAY_raylet_check_gc_period_milliseconds": "1000",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_local_fs_monitor_interval_ms": "10000",
    "RAY_num_workers_soft_limit": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_event_stats": "0",
    "RAY_SERVE_LOG_TO_STDERR": "0",
    "RAY_COLOR_PREFIX": "0",
    "GRPC_VERBOSITY": "ERROR",
    "PYTHONWARNINGS": "ignore::DeprecationWarning",
}


@contextmanager
def local_ray(cpus: int, **options: Any) -> Iterator[str]:
    """Yields its address. Ray must not have been imported: it reads these variables then."""
    os.environ.pop("RAY_AUTH_TOKEN_PATH", None)
    os.environ |= {
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        "RAY_AUTH_MODE": "token",
        # Despite its name, this keeps a node on loopback on any system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    os.environ |= _QUIET | dict(os.environ)
    import ray
    from ray._private.node import Node

    # Even with the dashboard and usage statistics off, that process asks the clouds' metadata
    # addresses where it is. The monitor adds machines.
    Node.start_api_server = Node.start_monitor = _start_nothing  # type: ignore[method-assign]
    # Not under TMPDIR: Ray's socket paths leave room for only a short name.
    with scratch_folder(SHORT_TEMP) as folder:
        try:
            ray.init(
                "local",
                num_cpus=cpus,
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                logging_level=logging.ERROR,
                runtime_env={"worker_process_setup_hook": f"{__name__}.keep_serve_on_loopback"},
                _temp_dir=str(folder),
                **options,
            )
            yield ray.get_runtime_context().gcs_address
        finally:
            ray.shutdown()


def _start_nothing(*args: Any, **kwargs: Any) -> None:
    pass


def keep_serve_on_loopback() -> None:
    """Each Serve replica opens a gRPC port on every interface, and has no setting for it."""
    from ray._common import tls_utils

    add_port: Any = tls_utils.add_port_to_grpc_server
    tls_utils.add_port_to_grpc_server = lambda server, address: add_port(
        server, address.replace("[::]", "127.0.0.1")
    )
