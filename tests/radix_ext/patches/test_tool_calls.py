"""SGLang's own parsers, given a reply in bursts."""

import asyncio
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser

from radix_ext.patches.tool_calls import parse_in_pieces

CALLS = [("add", {"a": 2, "b": 30}), ("say", {"text": "1 < 2, so 好"})]
TOOLS = [
    Tool(function={"name": name, "parameters": {"type": "object", "properties": types}})
    for name, types in (
        ("add", {"a": {"type": "integer"}, "b": {"type": "integer"}}),
        ("say", {"text": {"type": "string"}}),
    )
]


def as_json(name, arguments):
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)


def as_xml(name, arguments):
    parts = "".join(
        f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items()
    )
    return f"<function={name}>\n{parts}</function>"


async def step(parser, index, piece, flush):
    yield parser.parse_stream_chunk(piece)
    if flush:
        yield parser.parse_stream_end()


async def parsed(parser, bursts):
    text, names, arguments = "", {}, {}
    for count, burst in enumerate(bursts, 1):
        async for said, calls in parse_in_pieces(
            step, parser, 0, burst, flush=count == len(bursts)
        ):
            text += said
            for call in calls:
                names.setdefault(call.tool_index, call.name)
                arguments[call.tool_index] = arguments.get(call.tool_index, "") + call.parameters
    return text.strip(), [(names[i], json.loads(arguments[i])) for i in names]


@pytest.mark.parametrize(("name", "spell"), [("qwen", as_json), ("qwen3_coder", as_xml)])
@given(cut=st.integers(0, 200))
@example(cut=0)
def test_calls_that_come_in_bursts_keep_their_arguments(name, spell, cut):
    calls = "\n".join(f"<tool_call>\n{spell(*call)}\n</tool_call>" for call in CALLS)
    reply = f"Let me see.\n{calls}"
    while reply.rfind("<", 0, cut) > reply.rfind(">", 0, cut):  # A burst ends with a whole token.
        cut -= 1
    parser = FunctionCallParser(TOOLS, name)
    assert asyncio.run(parsed(parser, [reply[:cut], reply[cut:]])) == ("Let me see.", CALLS)
