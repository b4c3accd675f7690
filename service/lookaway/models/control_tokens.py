"""Refuses text that a chat template would turn into an image's place or into another turn."""

import json
import re
from pathlib import Path

from lookaway.core.errors import LookawayError, ModelError


class ControlTokens:
    def __init__(self, model: Path):
        whole, config = model / "tokenizer.json", model / "tokenizer_config.json"
        if whole.is_file():
            added = json.loads(whole.read_bytes())["added_tokens"]
        elif config.is_file():  # Kimi-VL's tokenizer is code.
            added = json.loads(config.read_bytes()).get("added_tokens_decoder", {}).values()
        else:
            raise ModelError(f"{model} has no tokenizer; save the model's tokenizer there")
        tokens = [re.escape(token["content"]) for token in added if token["special"]]
        self._pattern = re.compile("|".join(tokens) or "(?!)")

    def refuse(self, text: str, param: str | None = None) -> None:
        if found := self._pattern.search(text):
            raise LookawayError(f"{found[0]} is a control token of this model; remove it", param)
