"""A question and its answer: as the API gets them, and as the page shows them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pybase64

from lookaway.client.answer import Answer
from lookaway.core.errors import LookawayError, too_large
from lookaway.core.json_type import Json
from lookaway.images.files import ImageFile
from lookaway.reports.event_labels import labels_in
from lookaway.reports.markup import to_html

DEFAULT_QUESTION = "Solve the problem in the picture."
_THUMBNAIL_PIXELS = 420 * 315
_LONGEST_SHOWN = 20_000
"""Of a question's characters. The model gets them all, but rendering megabytes takes minutes."""


@dataclass
class Turn:
    question: str
    files: list[Path]
    thumbnails: list[Path]
    answer: Answer = field(default_factory=Answer)
    running: bool = True

    @classmethod
    def from_box(cls, box: Json, max_body_bytes: int) -> Self:
        """From a MultimodalTextbox. Decodes images, so call it off the event loop."""
        files, question = [Path(file) for file in box["files"]], box["text"].strip()
        if not question and not files:
            raise LookawayError("type a question, or add an image")
        if sum(file.stat().st_size for file in files) * 4 // 3 > max_body_bytes:
            raise too_large(max_body_bytes >> 20)
        return cls(question or DEFAULT_QUESTION, files, [_thumbnail(file) for file in files])

    def asked(self) -> Json:
        """The files go as they are: the API holds them to the model's budget."""
        images = [{"type": "image_url", "image_url": {"url": _data_url(f)}} for f in self.files]
        return {"role": "user", "content": [*images, {"type": "text", "text": self.question}]}

    def answered(self) -> Json:
        return {"role": "assistant", "content": self.answer.text}

    def shown_question(self) -> list[Json]:
        images = [{"path": str(path), "alt_text": "Your image"} for path in self.thumbnails]
        shown = self.question[:_LONGEST_SHOWN] + "…" * (len(self.question) > _LONGEST_SHOWN)
        return [{"role": "user", "content": [*images, to_html(shown, blocks=False)]}]

    def shown_answer(self) -> list[Json]:
        answer, events = self.answer, self.answer.placed_events
        in_reasoning, in_text = labels_in("reasoning", events), labels_in("text", events)
        messages: list[Json] = []
        if answer.reasoning:
            thinking = self.running and not answer.text
            title = "Reasoning" + (", with labels where the image left" if in_reasoning else "")
            messages.append(
                {
                    "role": "assistant",
                    "content": to_html(answer.reasoning, in_reasoning),
                    "metadata": {"title": title, "status": "pending" if thinking else "done"},
                }
            )
        text = to_html(answer.text, in_text) if answer.text or in_text else ""
        if note := self._note():
            text += f'<p class="note">{note}</p>'
        return [*messages, {"role": "assistant", "content": text}] if text else messages

    def _note(self) -> str:
        answer = self.answer
        if self.running:
            return "" if answer.ends else "Reading…"
        if answer.finish_reason is None:
            return "Stopped."
        return "Cut off at the length limit." if answer.finish_reason == "length" else ""


def _thumbnail(file: Path) -> Path:
    """What the model will see. Browsers cannot show HEIC or TIFF."""
    path = file.with_name(f"{file.name:.100}.shown.png")
    ImageFile.from_file(file, file.name).as_shown(_THUMBNAIL_PIXELS).save(path)
    return path


def _data_url(file: Path) -> str:
    try:
        return f"data:;base64,{pybase64.b64encode_as_string(file.read_bytes())}"
    except FileNotFoundError:
        raise LookawayError("this chat's images have expired; start a new chat") from None
