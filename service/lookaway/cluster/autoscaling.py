"""How many replicas the load calls for. Serve applies the delays and the bounds."""

from typing import Any

from ray.serve.config import AutoscalingContext

LOAD = "kv_load"


class KvLoadPolicy:
    def __init__(self, target_load: float):
        self._target_load = target_load

    def __call__(self, context: AutoscalingContext) -> tuple[float, dict[str, Any]]:
        reported = (context.aggregated_metrics or {}).get(LOAD, {})
        loads = [reported[replica] for replica in context.running_replicas if replica in reported]
        if not loads:
            return context.target_num_replicas, {}
        return sum(loads) / self._target_load, {}
