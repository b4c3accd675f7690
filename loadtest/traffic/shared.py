"""What the users of one phase share."""

import gevent  # type: ignore[import-untyped]

from loadtest.traffic.bodies import Bodies
from loadtest.traffic.caller import Caller
from loadtest.traffic.outcomes import Outcome
from loadtest.traffic.plan import Phase
from loadtest.traffic.work import Visit, visits
from lookaway.protocol.address import Address


class Shared(Caller):
    def __init__(self, address: Address, phase: Phase):
        super().__init__(address, phase.plan.seconds)
        self.phase, self.plan = phase, phase.plan
        self.visits = visits(phase.plan)
        self.bodies = Bodies(phase)
        self.failure: Exception | None = None

    def ask(self, visit: Visit, place: int = 0) -> Outcome:
        # Encoding a photo here would hold up the clocks of the other streams.
        body = gevent.get_hub().threadpool.apply(self.bodies.of, (visit, place))
        turn = visit.turns[place]
        return self.stream(body, visit.image, turn.leave_after_seconds, turn.leave_after_chunks)
