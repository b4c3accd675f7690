"""Uploads over HTTP: forms, photos, and one key's many."""

import json
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from lookaway.batches.turns import MAX_TRANSFERS
from lookaway.bench.images import photo
from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings
from lookaway.gateway.upload_form import UploadForm
from lookaway.images.files import to_data_url
from tests.lookaway.batches.test_batch_api import line, read, submit, upload
from tests.support.service import KEY, OTHER_KEY, user, wait_for

FORM = {"files": {"file": ("in.jsonl", b"{}")}, "data": {"purpose": "batch"}}


def encoded(**form):
    request = httpx.Request("POST", "http://localhost", **form)
    return request.headers["content-type"], request.read()


@given(st.lists(st.sampled_from([b"\r\n", b"--", b"\0", b"a"])).map(b"".join), st.integers(1, 300))
def test_a_form_is_read_alike_however_it_is_cut(content, step):
    kind, body = encoded(files={"file": ("é.jsonl", content)}, data={"purpose": "batch"})
    form = UploadForm(kind, (written := bytearray()).extend)
    for start in range(0, len(body), step):
        form.feed(body[start : start + step])
    assert (form.fields(), form.filename, written) == ({"purpose": "batch"}, "é.jsonl", content)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", b"{}"),
        (encoded(**FORM)[0], b"not a form"),
        (lambda kind, body: (kind, body[:-20]))(*encoded(**FORM)),
        encoded(files=[("file", b"1"), ("file", b"2")]),
        encoded(files={"other": b"1"}),
        encoded(files={"file": b"1"}, data={"purpose": "a" * 100_000}),
    ],
    ids=["json", "noise", "cut off", "two files", "no file", "long field"],
)
def test_a_bad_form_is_refused(kind, body):
    def read_form():
        form = UploadForm(kind, len)
        form.feed(body)
        form.fields()

    with pytest.raises(LookawayError, match="file"):
        read_form()


def test_the_default_limit_takes_a_thousand_phone_photos():
    assert Settings().max_file_mib << 20 > 1000 * 3_000_000 * 4 / 3


def test_a_photo_is_answered_as_it_is_outside_a_batch(service):
    image = {"url": to_data_url(photo(1600, 1200), "JPEG"), "detail": "low"}
    fields = {"max_tokens": 2, "temperature": 0, "logprobs": True}
    batch = submit(service, line("a", image, "Well?", **fields))
    service.client.files.delete(batch.input_file_id)
    [output] = read(service, service.ended(batch.id).output_file_id)
    in_batch, in_chat = output["response"]["body"], service.chat(user(image, "Well?"), **fields)
    assert in_batch["usage"]["prompt_tokens"] == in_chat.usage.prompt_tokens
    assert [token["logprob"] for token in in_batch["choices"][0]["logprobs"]["content"]] == (
        pytest.approx([token.logprob for token in in_chat.choices[0].logprobs.content], abs=1e-4)
    )


def test_photos_stay_out_of_redis_and_leave_the_disk_with_their_file(service):
    def places():
        files = [*service.data_dir.glob("files/*"), *service.data_dir.glob("redis/*/*.incr.aof")]
        with suppress(FileNotFoundError):
            return [file.parent.name for file in files if b"a pupil's photo" in file.read_bytes()]

    file = upload(service, json.dumps({"image": "data:,a pupil's photo"}))
    service.ended(service.tutor("batches", input_file_id=file.id).json()["id"])
    wait_for(lambda: places() == ["files"])
    service.client.files.delete(file.id)
    wait_for(lambda: places() == [])


def test_one_keys_idle_uploads_leave_room_for_anothers(service):
    def status(key):
        headers = {"Authorization": f"Bearer {key}"}
        return service.http.post("/v1/files", **FORM, headers=headers).status_code

    def begun():
        return len(set(service.data_dir.glob("files/*")) - before)

    url, before = URL(service.url), set(service.data_dir.glob("files/*"))
    head = (
        f"POST /v1/files HTTP/1.1\r\nHost: {url.authority}\r\nAuthorization: Bearer {KEY}\r\n"
        "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 100000000\r\n\r\n"
    )
    with ExitStack() as idle:
        for _ in range(MAX_TRANSFERS):
            idle.enter_context(socket.create_connection((url.host, url.port))).send(head.encode())
        wait_for(lambda: begun() == MAX_TRANSFERS)
        assert (status(KEY), status(OTHER_KEY)) == (429, 200)
    wait_for(lambda: begun() == 1)
    wait_for(lambda: status(KEY) == 200)


def test_millions_of_inline_items_are_refused_before_they_are_parsed(service):
    body = b'{"items":[' + b"1," * 4_100_000 + b"1]}"
    assert "upload a file" in service.http.post("/v1/tutor/batches", content=body).text
