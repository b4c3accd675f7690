"""Writes the structural tags, with which SGLang constrains tool calls, in llguidance's Lark."""

import json
import re
from typing import Any

from llguidance import regex_to_lark

from radix_ext.patches.grammars.schemas import json_rule

_SPACE = r"[ \n\r\t]*"


def regex_terminal(pattern: str) -> str:
    """As in xgrammar, the classes are ASCII and a dot matches a line break."""
    return f"/{regex_to_lark(pattern, 'dws')}/s"


def tag_format(tag: dict[str, Any]) -> dict[str, Any]:
    """SGLang's parsers write one of two forms. This is xgrammar's present one."""
    if "format" in tag:
        return tag["format"]
    calls = [
        {
            "type": "tag",
            "begin": call["begin"],
            "content": {"type": "json_schema", "json_schema": call["schema"] or {}},
            "end": call["end"],
        }
        for call in tag["structures"]
    ]
    options = {"triggers": tag["triggers"], "at_least_one": tag.get("at_least_one", False)}
    return {"type": "triggered_tags", "tags": calls, **options}


def tag_rules(tag: dict[str, Any]) -> str:
    form, rules = tag_format(tag), _Rules()
    if form["type"] == "tag":
        return rules.ending_in(rules.call(form))
    if form["type"] != "triggered_tags":
        raise NotImplementedError(form["type"])

    (trigger,) = form["triggers"]
    text = "/.*/s"
    if excluded := form.get("excludes"):
        text = f"({text} & ~{regex_terminal(f'.*({"|".join(map(re.escape, excluded))}).*')})"
    rules.lines.append(f"TEXT: {text}")
    call = rules.add(" | ".join(rules.call(each, trigger) for each in form["tags"]))
    later = f"{rules.up_to('TEXT', trigger)} {call}"
    first = f"{_literal(trigger)} {call} " if form.get("at_least_one") else ""
    if form.get("stop_after_first"):
        return rules.ending_in(first or f"{later} | TEXT")
    return rules.ending_in(f"{first}({later})* TEXT")


class _Rules:
    """Each method returns what stands for its part in another rule."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, body: str, options: str = "") -> str:
        name = f"rule_{len(self.lines)}"
        self.lines.append(f"{name}{options}: {body}")
        return name

    def ending_in(self, start: str) -> str:
        return "\n".join([*self.lines, f"start: {start}"])

    def up_to(self, text: str, end: str) -> str:
        return self.add(f"{text} {_literal(end)}", "[lazy]")

    def call(self, tag: dict[str, Any], trigger: str = "") -> str:
        content = tag["content"]
        write = {"json": self._json, "qwen_xml": self._parameters}[content.get("style", "json")]
        arguments = write(content["json_schema"])
        return f"{_literal(tag['begin'].removeprefix(trigger))} {arguments} {_literal(tag['end'])}"

    def _json(self, schema: Any) -> str:
        return self.add(json_rule(schema))

    def _parameters(self, schema: Any) -> str:
        """Qwen3.5's `<parameter=name>value</parameter>`, in which a string has no quotes."""
        if schema is True or not schema:
            return f"(/{_SPACE}<parameter=[^<>]+>/ {self.up_to('/.*/s', '</parameter>')})*"
        if schema.get("additionalProperties") or not {"anyOf", "allOf", "oneOf"}.isdisjoint(schema):
            raise NotImplementedError("parameters that are not a plain list")
        shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        parts = []
        for name, value in schema["properties"].items():
            opening = f"{_SPACE}<parameter={re.escape(name)}>"
            if (text := _unquoted(value)) is None:
                opening += _SPACE
                rest = f"{self._json(value | shared)} /{_SPACE}<\\/parameter>/"
            else:
                rest = self.up_to(regex_terminal(text), "</parameter>")
            optional = "" if name in schema.get("required", ()) else "?"
            parts.append(f"({regex_terminal(opening)} {rest}){optional}")
        return " ".join(parts)


def _unquoted(schema: dict[str, Any]) -> str | None:
    """The pattern of a string, or None for a value that is written as JSON."""
    if schema["type"] in ("integer", "number", "boolean", "null", "array", "object"):
        return None
    keywords = schema.keys() - {"type", "title", "description", "default", "examples"}
    if schema["type"] == "string" and keywords == {"enum"}:
        return rf"\n?({'|'.join(map(re.escape, schema['enum']))})\n?"
    if schema["type"] == "string" and keywords <= {"minLength", "maxLength"}:
        return rf"\n?.{{{schema.get('minLength', 0):d},{schema.get('maxLength', '')}}}\n?"
    raise NotImplementedError("a string with other constraints")


def _literal(text: str) -> str:
    return json.dumps(text) if text else ""
