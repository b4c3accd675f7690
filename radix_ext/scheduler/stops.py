"""Puts `AnswerStops` in the place of SGLang's search, which reads the reasoning too."""

from collections.abc import Callable
from typing import Any

from sglang.srt.managers.schedule_batch import FINISH_MATCHED_STR, Req

from radix_ext.policy.stops import AnswerStops, Stop


def take_over_stops(req: Req, stops: AnswerStops) -> None:
    req.radix_ext_stops, req.sampling_params.stop_strs = stops, []


def stops_of(req: Req) -> AnswerStops | None:
    return getattr(req, "radix_ext_stops", None)


class StoppedInAnswer(FINISH_MATCHED_STR):
    def __init__(self, stop: Stop):
        super().__init__(stop.matched)
        self._ending = stop.ending

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"ending": self._ending}


def stop_in_answer(check: Callable[..., bool], req: Req, new_accepted_len: int = 1) -> bool:
    if stops := stops_of(req):
        for index in range(len(req.output_ids) - new_accepted_len, len(req.output_ids)):
            token = req.output_ids[index]
            if token not in (req.eos_token_ids or ()) and (stop := stops.feed(token)):
                req.finished_reason, req.finished_len = StoppedInAnswer(stop), index + 1
                return True
    return check(req, new_accepted_len)


def trim_in_answer(
    trim: Callable[..., Any],
    detokenizer: object,
    output: str | list[int],
    finished_reason: dict[str, Any] | None,
    no_stop_trim: bool,
) -> str | list[int]:
    """SGLang would cut at the first occurrence, which may be in the reasoning."""
    if not (isinstance(output, str) and finished_reason and "ending" in finished_reason):
        return trim(detokenizer, output, finished_reason, no_stop_trim)
    before, found, _ = output.rpartition(finished_reason.pop("ending"))
    if not found:
        return output
    return before + finished_reason["matched"] if no_stop_trim else before
