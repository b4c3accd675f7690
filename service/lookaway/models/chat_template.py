"""Finds out which parts of a chat a model's template shows, by trying it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from jinja2.sandbox import ImmutableSandboxedEnvironment

from lookaway.core.json_type import Json

_PROBES = ("first_probe", "second_probe", "third_probe")


@dataclass(frozen=True)
class TemplateShows:
    """What is not known to be shown is taken to be dropped."""

    first_system: bool = False
    system_with_images: bool = False
    later_system: bool = False
    tool_calls: bool = False
    tool_results: bool = False
    names: bool = False
    only_parts: bool = False
    """It shows `content` only if that is a list."""

    @classmethod
    def read(cls, model: Path, engine_options: Mapping[str, Any]) -> Self:
        if own := engine_options.get("chat_template"):
            # SGLang also takes the name of a template of its own, and those have a system prompt.
            is_jinja = own.endswith(".jinja") and Path(own).is_file()
            template = Path(own).read_text() if is_jinja else ""
        else:
            template = _find_template(model)
        return cls.of(template) if template else cls(first_system=True, system_with_images=True)

    @classmethod
    def of(cls, source: str) -> Self:
        one, two, three = _PROBES
        render = _Renderer(source)
        only_parts = one not in render([{"role": "user", "content": one}])

        def says(role: str, text: str = "Hello", **fields: Any) -> Json:
            content = [{"type": "text", "text": text}] if only_parts else text
            return {"role": role, "content": content, **fields}

        def shows(*messages: Json) -> bool:
            asked, prompt = json.dumps(messages), render(list(messages))
            return all(probe in prompt for probe in _PROBES if probe in asked)

        user, answer = says("user"), says("assistant")
        calls = [
            {"id": "1", "type": "function", "function": {"name": "f", "arguments": {"a": value}}}
            for value in (two, three)
        ]
        return cls(
            first_system=shows(says("system", one), user),
            system_with_images=shows(says("system", one), user | {"content": [{"type": "image"}]}),
            later_system=shows(user, answer, says("system", one), user, says("system", two)),
            tool_calls=shows(user, says("assistant", one, tool_calls=calls), user),
            tool_results=shows(user, answer, {"role": "tool", "content": one}),
            names=shows(says("user", name=one), says("assistant", name=two), user),
            only_parts=only_parts,
        )


class _Renderer:
    """As `transformers` renders, which the gateway does not import."""

    def __init__(self, source: str):
        environment = ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"])
        environment.filters["tojson"] = json.dumps
        environment.globals["strftime_now"] = str
        self._environment, self._source = environment, source

    def __call__(self, messages: list[Json]) -> str:
        """Nothing if it refuses them: `raise_exception` is left undefined, and so raises."""
        with suppress(Exception):
            template = self._environment.from_string(self._source)
            return template.render(messages=messages, tools=None, add_generation_prompt=True)
        return ""


def _find_template(model: Path) -> str:
    if (path := model / "chat_template.jinja").is_file():
        return path.read_text("utf-8")
    for path in (model / "tokenizer_config.json", model / "chat_template.json"):
        template = path.is_file() and json.loads(path.read_bytes()).get("chat_template")
        if isinstance(template, str):
            return template
    return ""
