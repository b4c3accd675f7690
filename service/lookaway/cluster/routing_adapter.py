"""Plugs `routing` into Ray Serve. Each gateway has one router."""

import random
import time

from ray.serve.request_router import PendingRequest, RequestRouter, RunningReplica

from lookaway.cluster.routing import Routing, usable_statuses


class ImageRouter(RequestRouter):
    def initialize_state(self, **kwargs: object) -> None:
        self._routing = Routing()

    async def choose_replicas(
        self,
        candidate_replicas: list[RunningReplica],
        pending_request: PendingRequest | None = None,
    ) -> list[list[RunningReplica]]:
        """Ranks. Serve takes from the second only if the first does not answer."""
        assert pending_request
        pending_request.routing_context.should_backoff = True
        footprint, _ = pending_request.args
        # Shuffled, or all gateways would take the same one of several idle replicas.
        shuffled = random.sample(candidate_replicas, len(candidate_replicas))
        replicas = {replica.replica_id.unique_id: replica for replica in shuffled}
        untried = {name: each for name, each in replicas.items() if name not in footprint.tried}
        statuses = usable_statuses({name: each.routing_stats for name, each in untried.items()})
        fallback = list((untried or replicas).values())
        if not statuses:
            return [fallback]
        return [[replicas[self._routing.choose(footprint, statuses, time.monotonic())]], fallback]
