"""A grammar shapes its own answer, or fails its own request, and touches no other."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import jsonschema
import openai
import psutil
import pytest

from tests.support.images import noise
from tests.support.service import OTHER_KEY, user, wait_for

BRIEF = user("think briefly")
MARK = {
    "type": "object",
    "properties": {"mark": {"enum": ["right", "wrong"]}, "sure": {"type": "boolean"}},
    "required": ["mark", "sure"],
}
SLOW_TO_COMPILE = "root ::= " + " | ".join(f'[a-z]+ "{n}" root' for n in range(3000))
DRAFTING = {"policy": "checked", "after": 0, "tolerance": 1}


def as_schema(schema):
    named = {"name": "a", "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def answer(service, question=BRIEF, stream=False, **fields):
    # The model has no idea of its own here, so it is kept from writing blanks for ever.
    blanks = {str(token): -100 for token in (197, 198, 201, 220)}
    reply = service.chat(question, stream=stream, logit_bias=blanks, max_tokens=90, **fields)
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
    return reply.choices[0].message.content


def workers(service):
    found = service.children("grammars.spawner")
    with suppress(psutil.Error):
        return [process for process in found if process.parent() in found]
    return found


def suspend_compiling(service):
    """A worker compiles in a second thread."""

    def compiling():
        with suppress(psutil.Error):
            return [each for each in workers(service) if each.num_threads() > 1]

    (worker,) = wait_for(compiling)
    worker.suspend()
    return worker


def is_pending(number, process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"ShdPnd:\s*(\w+)", status)[1], 16) >> (number - 1) & 1


@pytest.mark.parametrize("vision", ["off", DRAFTING])
def test_a_grammar_shapes_the_answer_and_not_the_reasoning(service, vision):
    fields = {"question": user(noise(0), "think briefly"), "vision": vision}
    jsonschema.validate(json.loads(answer(service, extra=as_schema(MARK), **fields)), MARK)
    assert re.fullmatch(r"x=\d{9}", answer(service, extra={"regex": r"x=\d{9}"}, **fields))
    nested = {"ebnf": 'root ::= "(" inner ")"\ninner ::= "[" root "]" | "ab"'}
    assert re.match(r"\(\[\(|\(ab\)$", answer(service, extra=nested, stream=True, **fields))


def test_a_required_tool_gets_arguments_that_fit(service):
    tool = {"type": "function", "function": {"name": "mark", "parameters": MARK, "strict": True}}
    bias = {"logit_bias": {"197": -100, "198": -50, "201": -100, "220": -50}}
    reply = service.chat(BRIEF, tools=[tool], tool_choice="required", max_tokens=120, **bias)
    call = reply.choices[0].message.tool_calls[0].function
    jsonschema.validate(json.loads(call.arguments), MARK)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (as_schema({"type": "boolean"}) | {"min_tokens": 40}, "lower min_tokens"),
        ({"regex": "ab", "min_tokens": 40, "temperature": 1.5}, "lower min_tokens"),
        ({"regex": "ab", "min_tokens": 40, "vision": DRAFTING}, "lower min_tokens"),
        ({"regex": "ab", "ignore_eos": True}, "leave ignore_eos out"),
        ({"ebnf": "root ::= root"}, "no token can follow"),
        ({"ebnf": "root ::= nothing"}, "is not defined"),
        (as_schema({"type": "integer", "minimum": 5, "maximum": 2}), "no value fits"),
        ({"regex": "a", "logit_bias": {"999999": 1}}, "logit_bias"),
        (
            {"tools": [{"type": "function", "function": {"name": "a", "parameters": {"type": 1}}}]},
            "invalid 'parameters'",
        ),
    ],
)
def test_a_request_that_fails_by_itself_gets_a_400(service, fields, cause, stream):
    """Once a stream has begun, its last event says so."""
    body = {"messages": [user(noise(0), "think briefly")], "stream": stream, "seed": 1, **fields}
    response = service.http.post("/v1/chat/completions", json=body)
    assert response.status_code == 400 or (stream and response.is_success)
    error = json.loads(response.text.rpartition("data: ")[2])["error"]
    assert error["type"] == "invalid_request_error"
    assert cause in error["message"]


def test_a_costly_grammar_is_refused_and_holds_up_no_other_key(service):
    def costly():
        with pytest.raises(openai.BadRequestError, match="too much time or memory"):
            answer(service, extra={"ebnf": SLOW_TO_COMPILE})

    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(costly)
        compiling = suspend_compiling(service)
        assert answer(service, key=OTHER_KEY, extra={"regex": "yes"}) == "yes"
        assert not refusal.done()
        compiling.resume()
        refusal.result()


def test_a_grammar_ends_with_its_senders_connection(service):
    body = {"messages": [BRIEF], "ebnf": SLOW_TO_COMPILE}
    with closing(HTTPConnection(service.url.removeprefix("http://"))) as sender:
        sender.request("POST", "/v1/chat/completions", json.dumps(body), service.http.headers)
        compiling = suspend_compiling(service)  # So it has time left, which it must not use.
    wait_for(lambda: is_pending(signal.SIGIO, compiling))
    compiling.resume()
    wait_for(lambda: not workers(service))


def test_a_failed_grammar_stays_out_of_the_engines_log(service):
    with pytest.raises(openai.BadRequestError, match="confidential"):
        answer(service, extra={"ebnf": "root ::= confidential"})
    log = "".join(path.read_text() for path in service.data_dir.rglob("engine.log"))
    assert "ERROR at sglang.srt.managers.schedule_batch" in log
    assert "confidential" not in log
