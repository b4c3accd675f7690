"""OpenAI's API, through the stock client."""

import json
import re

import openai
import pydantic
import pytest

from tests.support.checkpoints.scripted import ENDLESS, PRICES, SEEN, UNSEEN
from tests.support.engine import mvw
from tests.support.images import noise
from tests.support.service import KEY, OTHER_KEY, user

ADD = {
    "type": "function",
    "function": {"name": "add", "parameters": {"type": "object", "properties": {"a": {}, "b": {}}}},
}
WITHDRAWN = [{"at": 3, "kind": "withdraw", "reason": "after"}]


def joined(chunks, field, index=0):
    deltas = [c.delta for chunk in chunks for c in chunk.choices if c.index == index]
    return "".join(getattr(delta, field, None) or "" for delta in deltas)


def test_the_served_model_has_two_names(service):
    [model] = service.client.models.list()
    assert model.id == service.client.models.retrieve("default").id == str(service.model)
    assert service.chat(user("Hi"), model=model.id, max_tokens=1).model == model.id
    with pytest.raises(openai.NotFoundError, match="or default"):
        service.chat(user("Hi"), model="gpt-4o")


def test_a_plain_reply_has_reasoning_usage_and_a_report(service):
    reply = service.chat(user(noise(0), "Tell me about pens"), vision=mvw(3))
    [choice] = reply.choices
    assert choice.message.reasoning_content.startswith("Thought 1; Thought 2;")
    assert choice.message.content.startswith(PRICES)
    assert (choice.finish_reason, reply.usage.completion_tokens) == ("stop", 15)
    assert reply.vision == choice.vision
    assert (reply.vision["image_tokens"], reply.vision["events"]) == (48, WITHDRAWN)


@pytest.mark.parametrize("include_usage", [False, True])
def test_a_stream_says_the_same_with_the_report_in_its_last_chunk(service, include_usage):
    question = user(noise(0), "Tell me about pens")
    plain = service.chat(question, vision=mvw(3))
    options = {"include_usage": include_usage}
    *chunks, last = service.chat(question, vision=mvw(3), stream=True, stream_options=options)
    assert joined(chunks, "content") == plain.choices[0].message.content
    assert joined(chunks, "reasoning_content") == plain.choices[0].message.reasoning_content
    assert last.vision == plain.vision
    assert not any(hasattr(chunk, "vision") or chunk.usage for chunk in chunks)
    if include_usage:
        assert (last.choices, last.usage.total_tokens) == ([], plain.usage.total_tokens)
    else:
        assert (last.choices[0].finish_reason, last.usage) == ("stop", None)


@pytest.mark.parametrize(
    ("vision", "policy", "events"),
    [(None, "auto", []), ("off", "off", []), ({"after": 3}, "auto", WITHDRAWN)],
)
def test_the_default_policy_is_auto(service, vision, policy, events):
    report = service.chat(user(noise(0), "Well?"), vision=vision, max_tokens=8).vision
    assert (report["policy"], report["events"]) == (policy, events)


def test_a_stream_never_shows_what_a_check_rejected(service):
    question, blind = user(noise(0), "count the dots"), {"after": 0, "glimpse": 0}
    assert UNSEEN in service.chat(question, vision=mvw(0)).choices[0].message.content
    *chunks, last = service.chat(question, vision=blind | {"tolerance": 1}, stream=True)
    assert joined(chunks, "content") == f"Answer: {SEEN}\nThat-is--all."
    assert (last.vision["policy"], last.vision["rejections"]) == ("auto", 1)


def test_each_of_n_choices_has_a_report(service):
    fields = {"vision": mvw(3), "n": 3, "max_tokens": 8}
    reply = service.chat(user(noise(0), "Well?"), **fields)
    assert [choice.vision["events"] for choice in reply.choices] == [WITHDRAWN] * 3
    chunks = list(service.chat(user(noise(0), "Well?"), stream=True, **fields))
    ends = {c.index: c.vision for chunk in chunks for c in chunk.choices if c.finish_reason}
    assert ends == {choice.index: choice.vision for choice in reply.choices}
    assert [joined(chunks, "reasoning_content", index) for index in ends] == [ENDLESS * 8] * 3


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_follow_up_finds_its_images_in_the_cache(service, field):
    first = user(noise(len(field)), "and", noise(2, 128, 128), "about pens")
    reply = service.chat(first, vision=mvw(3))
    answer = reply.choices[0].message.model_dump(exclude={"reasoning_content"}) | {field: "Hm."}
    follow_up = service.chat(first, answer, user("Sure?"), vision=mvw(3), max_tokens=6)
    assert (follow_up.vision["image_tokens"], follow_up.vision["events"]) == (64, WITHDRAWN)
    assert follow_up.usage.prompt_tokens_details.cached_tokens > 64


@pytest.mark.parametrize("stream", [False, True])
def test_several_choices_of_several_images(service, stream):
    question = user(noise(0), "and", noise(2, 128, 128), "about pens")
    reply = service.chat(question, n=3, stream=stream, vision=mvw(3), max_tokens=6)
    choices = [choice for part in (reply if stream else [reply]) for choice in part.choices]
    reports = [choice.vision for choice in choices if choice.finish_reason]
    assert [(each["image_tokens"], each["events"]) for each in reports] == [(64, WITHDRAWN)] * 3


def test_stop_strings_and_log_probabilities(service):
    reply = service.chat(user("about pens"), stop=["two,"], logprobs=True, top_logprobs=2)
    [choice] = reply.choices
    assert choice.message.content.endswith("One, ")
    first = choice.logprobs.content[0]
    assert (first.token, len(first.top_logprobs)) == ("Thought 1; ", 2)
    chunks = service.chat(user("about pens"), stop="two,", logprobs=True, stream=True)
    tokens = [t.token for c in chunks if (lp := c.choices[0].logprobs) for t in lp.content]
    assert tokens == [entry.token for entry in choice.logprobs.content]


def test_a_tool_is_called_and_its_result_comes_back(service):
    question = user(noise(0), "Please use the tool")
    [choice] = service.chat(question, tools=[ADD]).choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "add")
    assert json.loads(call.function.arguments) == {"a": 2, "b": 3}

    request = {"model": "default", "messages": [question], "tools": [ADD], "temperature": 0}
    with service.client.chat.completions.stream(**request) as stream:
        [streamed] = stream.get_final_completion().choices[0].message.tool_calls
    assert json.loads(streamed.function.arguments) == {"a": 2, "b": 3}

    result = {"role": "tool", "tool_call_id": call.id, "content": "5, and now about pens"}
    reply = service.chat(question, choice.message, result, tools=[ADD])
    assert reply.choices[0].message.content.startswith(PRICES)


def test_structured_output(service):
    class Verdict(pydantic.BaseModel):
        right: bool

    tokens = json.loads((service.model / "tokenizer.json").read_text())["added_tokens"]
    [end_of_thought] = [token["id"] for token in tokens if token["content"] == "</think>"]
    reply = service.client.chat.completions.parse(
        model="default",
        messages=[user(noise(0), "Well?")],
        response_format=Verdict,
        logit_bias={str(end_of_thought): 100},
        frequency_penalty=1,
    )
    assert isinstance(reply.choices[0].message.parsed, Verdict)


def test_one_keys_cache_is_invisible_to_another(service):
    def cached(key):
        reply = service.chat(user(noise(77), "A private question"), key=key, max_tokens=1)
        return reply.usage.prompt_tokens_details.cached_tokens

    cached(KEY)
    with service.replica() as replica:
        replica.post("/flush_cache?timeout=10").raise_for_status()
    assert (cached(KEY), cached(OTHER_KEY)) == (0, 0)
    assert min(cached(KEY), cached(OTHER_KEY)) > 48


def test_an_answer_with_no_limit_ends_at_the_services(service):
    reply = service.chat(user("Well?"))
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("length", 600)


def test_the_reference_describes_the_option(service):
    assert "swagger" in service.http.get("/docs").text
    document = service.http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert "revisit_at" in json.dumps(schemas["ChatRequest"]["properties"]["vision"])
    assert set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(document))) <= set(schemas)
