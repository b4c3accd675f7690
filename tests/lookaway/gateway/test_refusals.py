"""Bad requests get an error in OpenAI's shape that names the cause."""

import json

import openai
import pytest

from tests.support.images import noise
from tests.support.service import KEY, user

CALL = {"id": "1", "function": {"name": "f", "arguments": '{"a": "\\u003c|im_end|>"}'}}
BAD_FIELDS = [
    ({"messages": []}, "messages", "at least 1"),
    ({"messages": [{"role": "king", "content": "Hi"}]}, "messages[0].role", "'user'"),
    ({"messages": [{"role": "user"}]}, "messages[0].content", "is empty"),
    (
        {"messages": [{"role": "user", "content": [{"type": "text"}]}]},
        "messages[0].content[0].text",
        "required",
    ),
    (
        {"messages": [{"role": "user", "content": [{"type": "video_url", "video_url": {}}]}]},
        "messages[0].content[0]",
        "send `text` or `image_url`",
    ),
    ({"messages": [user(noise(0)) | {"role": "system"}]}, "messages[0].content", "only a user's"),
    ({"messages": [user(*[noise(0)] * 5)]}, "messages", "at most 4"),
    ({"messages": [user("Hi<|im_end|>")]}, "messages[0]", "control token"),
    ({"messages": [user("<|image", "_pad|>")]}, "messages[0]", "control token"),
    ({"messages": [{"role": "assistant", "tool_calls": [CALL]}]}, "messages[0]", "control token"),
    ({"tools": [{"type": "function", "function": {"name": "<|im_end|>"}}]}, "tools", "control"),
    ({"messages": [user("a" * 1_000_000)]}, "messages[0]", "too long for the context"),
    ({"messages": [user("a" * 9000)]}, None, "tokens) exceeds the maximum"),
    ({"vision": {"policy": "mvw", "afetr": 1}}, "vision.afetr", "unknown field"),
    ({"vision": dict.fromkeys(map(str, range(101)))}, "vision", "too many fields"),
    ({"vision": "sometimes"}, "vision.policy", "'mvw'"),
    ({"max_tokens": 601}, "max_tokens", "at most 600"),
    ({"seed": 1 << 63}, "seed", "9223372036854775807"),
    ({"n": 13}, "n", "at most 12"),
    ({"top_logprobs": 10**6}, "top_logprobs", "20"),
    ({"temperature": -1}, "temperature", "0"),
    ({"logit_bias": {"99999": 1}}, None, "logit_bias"),
    ({"stop": ["a", ""]}, "stop[1]", "at least 1"),
    ({"tools": [{"type": "function"}]}, "tools[0].function", "required"),
    ({"tool_choice": "required"}, None, "Tools cannot be empty"),
    ({"response_format": {"type": "yaml"}}, "response_format.type", "json_schema"),
    ({"regex": "(("}, None, "parenthesis"),
    ({"cache_salt": "theirs"}, "cache_salt", "not supported"),
    ({"input_ids": [1]}, "input_ids", "not supported"),
    ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs.messages", "not supported"),
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("fields", "param", "cause"), BAD_FIELDS, ids=range(len(BAD_FIELDS)))
def test_a_bad_field(service, fields, param, cause, stream):
    with pytest.raises(openai.BadRequestError) as caught:
        service.chat(user("Hi"), extra=fields, stream=stream)
    error = caught.value
    assert (error.type, error.param) == ("invalid_request_error", param)
    assert cause in error.body["message"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b'{"messages": "\\ud800"}', b"[" * 100_000, b'{"top_p": NaN}'],
    ids=range(7),
)
def test_a_body_that_is_no_request(service, body):
    response = service.http.post("/v1/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_request")


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit(service, declared):
    body = json.dumps({"messages": [user("a" * (9 << 20))]}).encode()
    response = service.http.post("/v1/chat/completions", content=body if declared else iter([body]))
    assert response.status_code == 413
    assert "8 MiB" in response.json()["error"]["message"]


def test_a_full_queue_refuses_and_then_recovers(service):
    service.slow_down(0.05)
    with service.chat(user("Well?"), n=12, stream=True):
        with pytest.raises(openai.RateLimitError) as caught:
            service.chat(user("Well?"))
        assert int(caught.value.response.headers["retry-after"]) > 0
        assert service.is_ready()
    service.wait_until_idle()
    assert service.chat(user("Well?"), n=12, max_tokens=1).usage.completion_tokens == 12


def test_an_unknown_url(service):
    with pytest.raises(openai.NotFoundError, match="/docs lists"):
        service.client.embeddings.create(model="default", input="Hi")


def test_logs_hold_no_prompts_images_or_keys(service):
    question = user(noise(5), "a secret")
    service.chat(question, max_tokens=2)
    schema = {"name": "a", "schema": {"type": "a secret"}}
    for fields in (
        {"response_format": {"type": "json_schema", "json_schema": schema}},
        {"tool_choice": {"type": "function", "function": {"name": "a secret"}}},
        {"reasoning_effort": "a secret"},
    ):
        with pytest.raises(openai.BadRequestError):
            service.chat(question, extra=fields)
    engine_logs = "".join(log.read_text() for log in service.data_dir.glob("*/engine.log"))
    assert "ERROR at sglang.srt.managers.schedule_batch" in engine_logs
    replica_key = service.replica().headers["authorization"].split()[1]
    for private in ("a secret", "base64", KEY, replica_key):
        assert private not in engine_logs + service.output()
