"""Writes the examples, their images and exports, and the account of every problem."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from lookaway.core.digests import digest_of
from lookaway.core.errors import LookawayError
from lookaway.core.files import replacing
from lookaway.core.json_type import Json
from lookaway.core.terminal import Progress
from lookaway.distill import exports
from lookaway.distill.examples import EXAMPLES, Example
from lookaway.distill.judging import MODEL_LABELLED, Response
from lookaway.distill.pipeline import STAGES, Outcome
from lookaway.distill.reflection import looks_in
from lookaway.distill.teachers import MAX_PIXELS
from lookaway.images.data_urls import decode_data_url
from lookaway.problems.image_sources import ImageSource

FORMAT = 1
SUMMARY, _IMAGES, _INFO = "summary.json", "images", "dataset_info.json"
OUTPUTS = (SUMMARY, EXAMPLES, _IMAGES, _INFO, *exports.FILES.values())


def write_examples(out: Path, outcomes: list[Outcome], looks: int) -> None:
    """Drops those that cannot be written."""
    (out / _IMAGES).mkdir(exist_ok=True)
    kept = [outcome for outcome in outcomes if not outcome.dropped_at]
    with ExitStack() as held:
        ours = held.enter_context(replacing(out / EXAMPLES, "utf-8"))
        theirs = {
            layout: held.enter_context(replacing(out / name, "utf-8"))
            for layout, name in exports.FILES.items()
        }
        examples = held.enter_context(ThreadPoolExecutor(4)).map(
            partial(_example, out, looks), kept
        )
        bar = held.enter_context(Progress("writing", len(kept)))
        for example in filter(None, examples):
            bar.advance()
            print(example.model_dump_json(), file=ours)
            for layout, file in theirs.items():
                for row in exports.rows_of(example, layout):
                    print(json.dumps(row, ensure_ascii=False), file=file)
    with replacing(out / _INFO, "utf-8") as file:
        json.dump(exports.DATASET_INFO, file, indent=1)


def write_summary(out: Path, outcomes: list[Outcome], about: Json) -> Json:
    kept = [outcome for outcome in outcomes if not outcome.dropped_at]
    stages = Counter(outcome.dropped_at for outcome in outcomes)
    summary = {
        "format": FORMAT,
        **about,
        "problems": len(outcomes),
        "kept": len(kept),
        "of_those": {
            "resampled": sum(outcome.resampled for outcome in kept),
            "pruned": sum(outcome.pruned > 0 for outcome in kept),
            MODEL_LABELLED: sum(_chosen(each).verdict_by == MODEL_LABELLED for each in kept),
        },
        "dropped": {stage: stages[stage] for stage in STAGES},
        "each": list(map(_account, outcomes)),
    }
    with replacing(out / SUMMARY, "utf-8") as file:
        json.dump(summary, file, indent=1, ensure_ascii=False)
    return summary


def _account(outcome: Outcome) -> Json:
    account: Json = {"place": outcome.place, "kept": not outcome.dropped_at}
    if outcome.dropped_at:
        return account | {"stage": outcome.dropped_at, "why": outcome.why}
    response = _chosen(outcome)
    return account | {
        "id": response.item.id,
        "tokens": response.tokens,
        "resampled": outcome.resampled,
        "pruned": outcome.pruned,
        "verdict_by": response.verdict_by,
    }


def _chosen(outcome: Outcome) -> Response:
    assert outcome.response
    return outcome.response


def _example(out: Path, looks: int, outcome: Outcome) -> Example | None:
    response = _chosen(outcome)
    item = response.item
    example = Example(
        id=item.id, question=item.prompt, reasoning=response.reasoning, answer=response.text
    )
    try:
        for word in exports.PLACEHOLDERS:
            if word in example.question + example.written()[0]:
                raise LookawayError(f"other trainers would take the {word} in its text for a file")
        example.images = [_store(source, out) for source in item.images]
    except LookawayError as error:
        outcome.drop("export", str(error))
        return None
    example.looks = looks_in(example.chain, looks) if example.images else []
    return example


def _store(source: ImageSource, out: Path) -> str:
    stem = f"{_IMAGES}/{digest_of(source.identity())}"
    for name in (f"{stem}.png", f"{stem}.jpeg"):
        if (out / name).exists():
            return name
    url = source.url(MAX_PIXELS)
    name = f"{stem}.{'png' if url.startswith('data:image/png') else 'jpeg'}"
    draft = out / _IMAGES / f".{threading.get_ident()}.draft"
    draft.write_bytes(decode_data_url(url, source.name))
    draft.replace(out / name)
    return name
