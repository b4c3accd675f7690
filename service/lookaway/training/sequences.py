"""Turns an example into the contexts that the engine would compute for the same answer."""

from array import array
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from xgrammar import TokenizerInfo

from lookaway.distill.examples import Example, Layout
from lookaway.images.files import ImageFile
from radix_ext.layout.pooling import Grid
from radix_ext.layout.rebuild import Rebuild
from radix_ext.policy.option import VisionOption
from radix_ext.policy.profiles import Profile
from radix_ext.policy.reasoning import ReasoningTracker
from radix_ext.policy.report import Event
from radix_ext.policy.rules import resolve
from radix_ext.policy.schedule import Schedule


@dataclass(frozen=True)
class TowerInputs:
    """An example's images, as the processor gives them to the vision tower."""

    names: tuple[str, ...]
    inputs: dict[str, Any]
    grids: list[Grid]
    """Of each run of image tokens."""


@dataclass
class TokenSequence:
    ids: "array[int]"
    images: dict[int, Grid]
    """By their starts."""
    tower_inputs: TowerInputs
    pools: list[int]
    """For each time that the sequence shows the images."""
    labels: dict[int, int] = field(default_factory=dict)
    """The token that an index is to predict."""
    leaves: dict[int, int] = field(default_factory=dict)
    """By an image's start, the first index that does not see it."""


class SequenceBuilder:
    """The engine's own schedule decides the events, and its own rebuild lays them out."""

    def __init__(
        self,
        processor: Any,
        image_token: int,
        profile: Profile,
        layout: Layout,
        after: int | None,
    ):
        self._processor, self._tokenizer = processor, processor.tokenizer
        self._image_token, self._profile = image_token, profile
        self._layout, self._after = layout, after
        self._vocabulary: list[bytes] = TokenizerInfo.from_huggingface(
            self._tokenizer, vocab_size=len(self._tokenizer)
        ).decoded_vocab
        self._bridge = self._tokenizer.encode(profile.bridge, add_special_tokens=False)

    def prompt(self, example: Example) -> str:
        parts = [*[{"type": "image"}] * len(example.images)]
        parts.append({"type": "text", "text": example.question})
        messages = [{"role": "user", "content": parts}]
        return self._processor.apply_chat_template(messages, add_generation_prompt=True)

    def output(self, example: Example) -> tuple["array[int]", list[int]]:
        """The tokens that the model is to write, and those in front of which it looks again."""
        if markers := self._profile.markers:
            opened = self.prompt(example).rstrip().endswith(markers.start)
            text, looks = example.written(markers.start, markers.end, opened)
        else:
            text, looks = example.written()
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        starts = [start for start, _ in encoded["offset_mapping"]]
        ids = array("q", [*encoded["input_ids"], self._tokenizer.eos_token_id])
        return ids, sorted({bisect_right(starts, look - 1) for look in looks})

    def of(self, example: Example, folder: Path) -> list[TokenSequence]:
        """Between them they predict each token of the answer once."""
        prompt, images, tower_inputs = self._encode(example, folder)
        output, looks = self.output(example)
        sequences = [sequence := TokenSequence(prompt[:], dict(images), tower_inputs, [1])]
        sequence.labels[len(prompt) - 1] = output[0]
        events = {e.at: e.kind for e in self._events(prompt, output, looks)} if images else {}
        pool, rebuild = self._profile.default_pool, None
        for step, token in enumerate(output[:-1]):
            if events.get(step) == "withdraw":
                sequence.leaves = (
                    dict.fromkeys(sequence.images, len(sequence.ids)) | sequence.leaves
                )
            elif step in events:
                rebuild = rebuild or self._rebuild(prompt, images)
                if self._layout == "dropped":
                    sequences.append(
                        sequence := TokenSequence(
                            *rebuild.after(output[:step]), tower_inputs, [pool]
                        )
                    )
                else:
                    sequence.ids, again = rebuild.appended_to(sequence.ids)
                    sequence.images |= again
                    sequence.pools.append(pool)
            sequence.labels[len(sequence.ids)] = output[step + 1]
            sequence.ids.append(token)
        return sequences

    def _encode(
        self, example: Example, folder: Path
    ) -> tuple["array[int]", dict[int, Grid], TowerInputs]:
        profile, extra = self._profile, {}
        if example.images:
            files = (ImageFile.from_file(folder / name) for name in example.images)
            shown = [file.as_shown(profile.max_pixels) for file in files]
            extra = {"images": shown, "images_kwargs": dict(profile.processor_options)}
        inputs = self._processor(text=[self.prompt(example)], return_tensors="pt", **extra)
        ids = array("q", inputs["input_ids"][0].tolist())

        shapes = iter(inputs[profile.grid].tolist() if profile.grid and example.images else ())
        images = {}
        for token, run in groupby(range(len(ids)), ids.__getitem__):
            if token == self._image_token:
                start, *rest = run
                images[start] = Grid.of(1 + len(rest), next(shapes, (1, 1)))
        tower = {name: inputs[name] for name in inputs if name in ("pixel_values", profile.grid)}
        return ids, images, TowerInputs(tuple(example.images), tower, list(images.values()))

    def _events(self, prompt: "array[int]", output: "array[int]", looks: list[int]) -> list[Event]:
        option = VisionOption(
            policy="tvc",
            after=self._after,
            revisit_at=[] if self._layout == "plain" else looks,
            max_revisits=0,
        )
        rules = resolve(option, self._profile)
        markers = self._profile.markers
        reasoning = ReasoningTracker(markers, self._vocabulary, prompt) if markers else None
        schedule = Schedule(rules, self._vocabulary, reasoning)
        schedule.advance(output, len(output) - 1)
        return schedule.events

    def _rebuild(self, prompt: "array[int]", images: dict[int, Grid]) -> Rebuild:
        frame, pool = self._profile.image_frame, self._profile.default_pool
        assert frame
        return Rebuild(prompt, images, frame, self._vocabulary, self._bridge, pool)
