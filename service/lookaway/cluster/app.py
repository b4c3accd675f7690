"""The Serve application: gateways in front of replicas."""

import os
from typing import Any

import ray
from ray import serve
from ray.serve.config import AutoscalingConfig, AutoscalingPolicy, RequestRouterConfig

from lookaway.cluster.autoscaling import KvLoadPolicy
from lookaway.cluster.gateway_deployment import GatewayDeployment
from lookaway.cluster.replica_deployment import ReplicaDeployment
from lookaway.cluster.routing import STATUS_SECONDS
from lookaway.cluster.routing_adapter import ImageRouter
from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings
from lookaway.models.model import CPU_MODEL, GPU_MODEL

_CLUSTER_CPUS = 4
_RUNTIME = {
    "env_vars": {
        # Nothing of ours blocks, so a request need not cross threads.
        "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
        "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
        "RAY_SERVE_REPLICA_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "3",
    }
}
_LOAD_WINDOW_SECONDS = 12
_LONGEST_ANSWER_SECONDS = 1800
"""How long a replica that is scaled down may drain. Nobody is waiting for it to go."""
_SECRETS = {"api_keys", "redis_url"}


def build(args: dict[str, Any]) -> serve.Application:
    """For a Serve config's `import_path`. `args` are settings, as are each node's variables."""
    settings = Settings(**args)
    if not (settings.api_keys and settings.redis_url):
        raise LookawayError(
            "gateways behind Serve's proxies share keys and batches; "
            "set LOOKAWAY_API_KEYS and LOOKAWAY_REDIS_URL on every node"
        )
    chosen = with_resources(settings).model_dump(
        include={"model", "gpus_per_replica", "cpus_per_replica"}
    )
    return bind(args | chosen | {"replicas": settings.replica_range[0]})


def with_resources(settings: Settings) -> Settings:
    """Fills in the defaults that depend on the cluster."""
    gpus = settings.gpus_per_replica
    if gpus is None:
        has_gpus = ray.is_initialized() and "GPU" in ray.cluster_resources()
        gpus = settings.tensor_parallel * has_gpus
    filled = {
        "model": settings.model or (GPU_MODEL if gpus else CPU_MODEL),
        "gpus_per_replica": gpus,
        "cpus_per_replica": settings.cpus_per_replica or _CLUSTER_CPUS,
    }
    return settings.model_copy(update=filled)


def bind(values: dict[str, Any], from_command: bool = False) -> serve.Application:
    settings = Settings(**values)
    shared: dict[str, Any] = {
        # Serve's default is 5. The gateway refuses what is too much, with a 429.
        "max_ongoing_requests": 1_000_000,
        "health_check_period_s": 2,
        "graceful_shutdown_wait_loop_s": 0.2,
        "logging_config": {"log_level": "WARNING", "enable_access_log": False},
        **({"max_constructor_retry_count": 1} if from_command else {}),
    }
    router: dict[str, Any] = {"request_routing_stats_period_s": STATUS_SECONDS}
    if settings.routing == "image":
        router["request_router_class"] = ImageRouter
    replicas = serve.deployment(
        name="Replica",
        ray_actor_options={
            "num_cpus": settings.cpus_per_replica,
            "num_gpus": settings.gpus_per_replica,
            "runtime_env": _RUNTIME,
        },
        request_router_config=RequestRouterConfig(**router),
        graceful_shutdown_timeout_s=max(settings.drain_seconds, _LONGEST_ANSWER_SECONDS),
        **_scaling(settings),
        **shared,
    )(ReplicaDeployment)
    gateways = serve.deployment(
        name="Gateway",
        num_replicas=settings.gateways,
        graceful_shutdown_timeout_s=settings.drain_seconds + 5,
        ray_actor_options=gateway_needs(settings, from_command) | {"runtime_env": _RUNTIME},
        **shared,
    )(serve.ingress()(GatewayDeployment))
    without_secrets = {name: value for name, value in values.items() if name not in _SECRETS}
    # A replica divides its memory by whether there are several keys, and needs no more of them.
    stand_ins = [f"key-{number}" for number, _ in enumerate(settings.api_keys)]
    return gateways.bind(
        values,
        replicas.bind(without_secrets | {"host": "127.0.0.1", "api_keys": stand_ins}),
        os.getpid() if from_command else None,
    )


def gateway_needs(settings: Settings, from_command: bool = False) -> dict[str, Any]:
    if from_command:  # It listens on the command's machine.
        return {"num_cpus": 0, "resources": {f"node:{ray.util.get_node_ip_address()}": 0.001}}
    if settings.gateway_resource:
        return {"num_cpus": 0, "resources": {settings.gateway_resource: 1}}
    return {"num_cpus": 1}


def _scaling(settings: Settings) -> dict[str, Any]:
    least, most = settings.replica_range
    if least == most:
        return {"num_replicas": least}
    policy = AutoscalingPolicy(
        policy_function=KvLoadPolicy, policy_kwargs={"target_load": settings.target_load}
    )
    config = AutoscalingConfig(
        min_replicas=least,
        max_replicas=most,
        upscale_delay_s=settings.scale_up_seconds,
        downscale_delay_s=settings.scale_down_seconds,
        look_back_period_s=_LOAD_WINDOW_SECONDS,
        policy=policy,
    )
    return {"autoscaling_config": config}
