"""Files and batches, with the stock client, and tutoring batches."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from lookaway.images.files import to_data_url
from tests.support.engine import mvw
from tests.support.images import noise
from tests.support.service import KEY, OTHER_KEY, user, wait_for

CHAT = "/v1/chat/completions"
ENDLESS = {"question": "Well?"}


def line(custom_id, *parts, **fields):
    body = {"model": "default", "messages": [user(*parts)], "max_tokens": 4, **fields}
    return json.dumps({"custom_id": custom_id, "method": "POST", "url": CHAT, "body": body})


def upload(service, *lines, **options):
    content = "\n".join(lines).encode()
    return service.client.files.create(file=("in.jsonl", content), purpose="batch", **options)


def submit(service, *lines, window="24h", **options):
    file = upload(service, *lines)
    return service.client.batches.create(
        input_file_id=file.id, endpoint=CHAT, completion_window=window, **options
    )


def read(service, file_id):
    return [json.loads(text) for text in service.client.files.content(file_id).text.splitlines()]


def test_a_hundred_items_with_a_corrupt_image_and_an_overlong_prompt(service):
    lines = [line(f"item {n}", noise(n % 5), "Well?", vision=mvw(1)) for n in range(100)]
    lines[17] = line("item 17", {"url": "data:image/png;base64,AAAA"})
    lines[71] = line("item 71", "a" * 9000)
    batch = submit(service, *lines, metadata={"class": "7b"})
    assert (batch.status, batch.request_counts.total) == ("in_progress", 100)
    assert service.chat(user("Well?"), max_tokens=2).usage.completion_tokens == 2

    batch = service.ended(batch.id)
    assert (batch.status, batch.metadata) == ("completed", {"class": "7b"})
    assert (batch.request_counts.completed, batch.request_counts.failed) == (98, 2)
    errors = {e["custom_id"]: e["response"] for e in read(service, batch.error_file_id)}
    assert {name: error["status_code"] for name, error in errors.items()} == {
        "item 17": 400,
        "item 71": 400,
    }
    assert "damaged" in errors["item 17"]["body"]["error"]["message"]
    outputs = read(service, batch.output_file_id)
    assert sorted(o["custom_id"] for o in outputs) == sorted(
        {f"item {n}" for n in range(100)} - set(errors)
    )
    replies = [output["response"]["body"] for output in outputs]
    assert batch.usage.output_tokens == 98 * 4
    assert batch.vision["withdrawals"] == 98
    for name in ("kv_reads", "kv_reads_kept"):
        assert batch.vision[name] == sum(reply["vision"][name] for reply in replies)
    assert service.client.files.retrieve(batch.output_file_id).purpose == "batch_output"


def test_an_items_seed_gives_the_answer_that_it_gives_in_chat(service):
    fields = {"temperature": 1, "n": 4, "max_tokens": 5}
    lines = [line(str(seed), "be unsure", seed=seed, **fields) for seed in range(3)]
    outputs = read(service, service.ended(submit(service, *lines).id).output_file_id)
    assert len(outputs) == 3
    for output in outputs:
        chat = service.chat(user("be unsure"), seed=int(output["custom_id"]), **fields)
        said = [choice["message"]["content"] for choice in output["response"]["body"]["choices"]]
        assert said == [choice.message.content for choice in chat.choices]


def test_a_file_saved_on_windows(service):
    batch = submit(service, "\ufeff" + line("a", "Hi") + "\r", "\r", line("b", "Hi") + "\r", "")
    assert service.ended(batch.id).request_counts.completed == 2


@pytest.mark.parametrize(
    ("lines", "code", "number"),
    [
        ([line("a", "Hi"), "{"], "invalid_json_line", 2),
        ([line("a", "Hi").replace(CHAT, "/v1/embeddings")], "invalid_json_line", 1),
        (["[" * 100_000], "invalid_json_line", 1),
        ([line("a", "Hi"), "", line("a", "Ho")], "duplicate_custom_id", 3),
        ([line("a", "a" * (9 << 20))], "invalid_json_line", 1),
        ([], "empty_file", None),
    ],
    ids=range(6),
)
def test_a_bad_file_fails_its_batch_by_line(service, lines, code, number):
    batch = submit(service, *lines)
    assert (batch.status, [(e.code, e.line) for e in batch.errors.data]) == (
        "failed",
        [(code, number)],
    )


def test_a_line_with_a_wrong_method_is_told_the_right_one(service):
    [error] = submit(service, line("a", "Hi").replace("POST", "post")).errors.data
    assert "$.method" in error.message
    assert 'method "POST"' in error.message


def test_files_come_back_whole_and_are_listed_in_pages(service):
    big = upload(service, "é" * 1_500_000)
    assert (big.bytes, service.client.files.content(big.id).text) == (3_000_000, "é" * 1_500_000)
    ours = [big.id, *(upload(service, "{}").id for _ in range(4))]
    listed = [file.id for file in service.client.files.list(limit=2, purpose="batch")]
    assert listed[:5] == ours[::-1]
    # The cursor's own file is gone by the time the next page is asked for.
    for file in service.client.files.list(limit=2, order="asc", after=ours[0]):
        assert service.client.files.delete(file.id).deleted
    assert next(iter(service.client.files.list())).id == big.id
    with pytest.raises(openai.BadRequestError, match="purpose"):
        service.client.files.create(file=("a", b"{}"), purpose="fine-tune")


def test_batches_are_listed_in_pages(service):
    ours = [submit(service).id for _ in range(3)]
    assert [batch.id for batch in service.client.batches.list(limit=2)][:3] == ours[::-1]
    with pytest.raises(openai.BadRequestError, match="limit"):
        service.client.batches.list(limit=101)


def test_keys_see_nothing_of_each_other(service):
    batch = service.ended(submit(service, line("a", "Hi")).id)
    other = service.client_with(OTHER_KEY)
    assert batch.id not in [found.id for found in other.batches.list()]
    assert batch.input_file_id not in [found.id for found in other.files.list()]
    for call in (
        lambda: other.batches.retrieve(batch.id),
        lambda: other.batches.cancel(batch.id),
        lambda: other.delete(f"/batches/{batch.id}", cast_to=object),
        lambda: other.files.content(batch.output_file_id),
        lambda: other.files.delete(batch.input_file_id),
        lambda: other.batches.create(
            input_file_id=batch.input_file_id, endpoint=CHAT, completion_window="24h"
        ),
        lambda: service.client.files.retrieve(batch.id),
        lambda: service.client.batches.retrieve(f"{batch.id}:items"),
    ):
        with pytest.raises(openai.NotFoundError):
            call()


@pytest.mark.parametrize("end", ["cancelled", "expired"])
def test_a_batch_that_is_closed_keeps_its_results_and_frees_the_engine(service, end):
    service.slow_down(0.05)
    endless = [line(str(n), "Hi", max_tokens=600) for n in range(10)]
    batch = submit(
        service, line("short", "Hi"), *endless, window="4s" if end == "expired" else "24h"
    )
    wait_for(lambda: service.client.batches.retrieve(batch.id).request_counts.completed)
    if end == "cancelled":
        service.client.batches.cancel(batch.id)
    batch = service.ended(batch.id)
    assert (batch.status, bool(getattr(batch, f"{end}_at"))) == (end, True)
    assert [output["custom_id"] for output in read(service, batch.output_file_id)] == ["short"]
    assert [error["error"]["code"] for error in read(service, batch.error_file_id)] == [
        f"batch_{end}"
    ] * 10
    service.wait_until_idle()


def test_files_expire(service):
    soon = {"anchor": "created_at", "seconds": 2}
    file = upload(service, "{}", expires_after=soon)
    output = service.ended(
        submit(service, line("a", "Hi"), output_expires_after=soon).id
    ).output_file_id
    wait_for(lambda: not {file.id, output} & {found.id for found in service.client.files.list()})
    with pytest.raises(openai.NotFoundError, match="expired"):
        service.client.files.content(output)


def test_a_tutoring_batch_gives_its_results_as_they_come(service):
    service.slow_down(0.02)
    items = [
        {"id": "slow", "question": "Well?", "max_tokens": 600},
        {"id": 7, "question": "solve it", "image": to_data_url(noise(0)), "vision": mvw(1), "n": 2},
        {"task": "check", "question": "praise it", "work": "7", "key": "8"},
        {"task": "sing", "question": "Well?"},
    ]
    batch = service.tutor("batches", items=items).json()
    url = f"/v1/tutor/batches/{batch['id']}/results"
    wait_for(lambda: len(service.results(batch["id"])) == 3)
    page = service.http.get(url).json()
    assert (page["has_more"], page["batch"]["progress"]) == (True, 0.75)
    results = {result["id"]: result for result in page["data"]}
    assert (results["7"]["answer"], results["3"]["verdict"]) == ("12", "incorrect")
    assert (results["4"]["status"], results["4"]["error"]["param"]) == ("error", "task")

    service.slow_down(None)
    assert service.ended(batch["id"]).vision["withdrawals"] == 2
    rest = service.http.get(url, params={"offset": page["next_offset"]}).json()
    assert ([r["status"] for r in rest["data"]], rest["has_more"]) == (["truncated"], False)


def test_a_tutoring_batch_from_a_file(service):
    file = upload(service, '{"question": "solve it"}', '{"question": "nudge me", "task": "hint"}')
    batch = service.ended(service.tutor("batches", input_file_id=file.id).json()["id"])
    assert sorted(result["task"] for result in read(service, batch.output_file_id)) == [
        "hint",
        "solve",
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "either `items` or `input_file_id`"),
        ({"items": []}, "no items"),
        ({"items": 3}, "list of `items`"),
        ({"items": [{"id": "a"}, {"id": "a"}]}, "item 2: an earlier item has the same id"),
        ({"items": [ENDLESS], "completion_window": "999d"}, "give at most"),
    ],
)
def test_a_bad_tutoring_batch(service, body, cause):
    response = service.tutor("batches", **body)
    assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True)


def test_an_idempotency_key_makes_one_batch(service):
    def create(question, api_key=KEY):
        return service.tutor(
            "batches", api_key, {"Idempotency-Key": "k"}, items=[{"question": question}]
        )

    with ThreadPoolExecutor() as pool:
        [batch_id] = {response.json()["id"] for response in pool.map(create, ["solve it"] * 4)}
    assert create("ramble").status_code == 409
    assert create("solve it", OTHER_KEY).json()["id"] != batch_id


def test_chat_goes_before_a_batch_that_fills_the_memory(service):
    service.slow_down(0.05)
    items = [{"question": f"{n} " + "a" * 1900} for n in range(6)]
    batch = service.tutor("batches", items=items).json()["id"]
    wait_for(lambda: service.metric("running_requests") >= 3 and service.metric("waiting_requests"))
    assert service.chat(user("b" * 3000), max_tokens=2).usage.completion_tokens == 2
    assert service.results(batch) == []
    service.client.batches.cancel(batch)


def test_deleted_work_leaves_the_disk(service):
    def on_disk():
        with contextlib.suppress(FileNotFoundError):
            files = (service.data_dir / "redis" / "appendonlydir").iterdir()
            return any(b"to be forgotten" in file.read_bytes() for file in files)
        return True

    batch = service.tutor(
        "batches", items=[{"id": "to be forgotten", "question": "solve it"}]
    ).json()["id"]
    output = service.ended(batch).output_file_id
    assert on_disk()
    assert service.http.delete(f"/v1/tutor/batches/{batch}").json()["deleted"]
    for path in (f"batches/{batch}", f"tutor/batches/{batch}/results", f"files/{output}/content"):
        assert service.http.get(f"/v1/{path}").status_code == 404
    wait_for(lambda: not on_disk(), 60)
