"""A file of examples: checked whole before training, and then read one at a time."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from lookaway.core.errors import LookawayError
from lookaway.distill.examples import EXAMPLES, Example
from lookaway.images.files import ImageFile
from lookaway.models.control_tokens import ControlTokens
from radix_ext.validation import explain


class Examples:
    def __init__(self, path: Path, control_tokens: ControlTokens):
        self._path = path / EXAMPLES if path.is_dir() else path
        self.folder = self._path.parent
        self.offsets: list[int] = []
        self.reasons = self.looks_again = False
        self.most_characters = 0
        digest, offset = hashlib.sha256(), 0
        try:
            with self._path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    digest.update(line)
                    if line.strip():
                        self._take(line, offset, f"{self._path} line {number}", control_tokens)
                    offset += len(line)
        except OSError as error:
            raise LookawayError(
                f"cannot read {self._path}: {error.strerror}; give a folder that `distill` wrote"
            ) from None
        if not self.offsets:
            raise LookawayError(f"{self._path} has no examples; its summary.json says why")
        self.digest = digest.hexdigest()

    def at(self, offset: int) -> Example:
        with self._path.open("rb") as file:
            file.seek(offset)
            return _parse(file.readline())

    def _take(self, line: bytes, offset: int, place: str, control_tokens: ControlTokens) -> None:
        try:
            example = _parse(line)
            text = example.question + example.reasoning + example.answer
            control_tokens.refuse(text)
            for name in example.images:
                if not (self.folder / name).is_file():
                    raise LookawayError(f"{name} is missing; put it back, or remove the line")
                ImageFile.from_file(self.folder / name, name)
        except LookawayError as error:
            raise LookawayError(f"{place}: {error}") from None
        self.offsets.append(offset)
        self.reasons |= bool(example.reasoning)
        self.looks_again |= bool(example.looks and example.images)
        self.most_characters = max(self.most_characters, len(text))


def _parse(line: bytes) -> Example:
    try:
        return Example.model_validate_json(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise LookawayError("it is not UTF-8; save the file as that") from None
    except ValidationError as error:
        cause = explain(error.errors())[0]
        raise LookawayError(f"{cause}; give one example a line, as in {EXAMPLES}") from None
