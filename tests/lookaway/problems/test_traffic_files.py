"""Files of chat requests, as logs and OpenAI's tools write them."""

import json

import pytest

from lookaway.problems.traffic import is_traffic, read_traffic

BODIES = [
    {"messages": [{"role": "user", "content": "Wie groß?\u2028"}], "temperature": 0.5, "seed": 3},
    {"messages": [{"role": "user", "content": "图中是什么"}], "stop": ["\n"], "max_tokens": 9},
]
SENT = [body | {"model": "gpt-4o", "stream": True, "n": 2, "vision": "tvc"} for body in BODIES]
LINES = [json.dumps(body, ensure_ascii=False) for body in SENT]


def batch_line(body, **fields):
    line = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body}
    return json.dumps(line | fields)


def read(tmp_path, text, name="log.jsonl", encoding="utf-8", limit=None):
    (path := tmp_path / name).write_bytes(text.encode(encoding))
    assert is_traffic(path)
    return read_traffic(path, tmp_path / "scratch", limit)


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        ("\n".join(LINES), "log.jsonl", "utf-8"),
        ("\r\n\r\n".join(LINES), "log.json", "utf-16"),
        ("".join(f"\ufeff{line}\n" for line in LINES), "joined.txt", "utf-8"),
        ("\n".join(map(batch_line, SENT)), "batch.jsonl", "utf-8"),
        (json.dumps(SENT, indent=2), "list.jsonl", "utf-8-sig"),
        ("\n".join(json.dumps(body, indent=2) for body in SENT), "indented.json", "utf-8"),
    ],
)
def test_bodies_are_kept_as_they_are(tmp_path, text, name, encoding):
    requests, faults = read(tmp_path, text, name, encoding)
    assert ([request.body() for request in requests], faults) == (BODIES, {})
    assert len({request.id for request in requests}) == 2


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (LINES[0][:-1], "give one whole request on each line"),
        ("[1]", "it is not a JSON object"),
        ('{"prompt": "Hi"}', "it has no `messages`"),
        (batch_line({"input": "Hi"}, url="/v1/embeddings"), "it calls /v1/embeddings; give only"),
        ('{"custom_id": "a", "response": {}}', "give the batch's input file"),
        (json.dumps(BODIES[0] | {"temperature": 9}), "temperature: "),
        (json.dumps(BODIES[0] | {"audio": {}}), "audio: this field is not supported; remove it"),
    ],
)
def test_a_bad_line_is_named_and_costs_no_other(tmp_path, line, said):
    requests, faults = read(tmp_path, f"{line}\n{LINES[1]}")
    assert ([request.place for request in requests], list(faults)) == (["line 2"], ["line 1"])
    assert said in faults["line 1"]


def test_a_list_that_breaks_off(tmp_path):
    requests, faults = read(tmp_path, json.dumps(SENT, indent=1)[:-20])
    assert len(requests) == 1
    assert "the rest was not read" in faults["item 2"]
    assert list(read(tmp_path, json.dumps(SENT, indent=1)[:40])[1]) == ["item 1"]


def test_a_request_is_known_by_its_body_and_a_repeat_counts_again(tmp_path):
    before, _ = read(tmp_path, "\n".join([LINES[0]] * 3), limit=2)
    after, _ = read(tmp_path, "\n".join([LINES[1], LINES[0], LINES[0]]))
    digests = [request.digest() for request in before]
    assert digests == [request.digest() for request in after[1:]]
    assert len(set(digests)) == 2


def test_problems_are_not_traffic(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"question": "?", "key": 1, **BODIES[0]}))
    assert not any(map(is_traffic, (path, tmp_path, tmp_path / "absent")))
