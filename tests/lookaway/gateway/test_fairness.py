"""What one key does to the service leaves room for another."""

import socket
from contextlib import ExitStack

import openai
import pytest
from PIL import Image

from lookaway.images.files import to_data_url
from tests.support.service import KEY, OTHER_KEY, user, wait_for


def post(service, path, body, length=None):
    """A request whose reply is never read."""
    address = service.http.base_url
    connection = socket.create_connection((address.host, address.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n{body}".encode())
    return connection


def test_idle_uploads_fill_only_their_own_keys_share(service):
    with ExitStack() as uploads:
        for path in ["/v1/chat/completions", "/v1/tutor/solve", "/v1/tutor/grade"] * 4:
            uploads.enter_context(post(service, path, "{", length=100))
        wait_for(lambda: service.metric("open_requests") == 12)
        with pytest.raises(openai.RateLimitError):
            service.chat(user("Hi"))
        assert service.chat(user("Hi"), key=OTHER_KEY, n=2, max_tokens=1).usage


def test_a_chat_does_not_wait_for_another_keys_choices_to_end(service):
    """Eleven long answers leave the engine no room for the other key's prompt."""
    service.slow_down(0.05)
    with service.chat(user("a" * 500), n=11, stream=True, extra={"ignore_eos": True}):
        wait_for(lambda: service.metric("running_requests") == 11)
        assert service.chat(user("b" * 2000), key=OTHER_KEY, max_tokens=1).usage
        wait_for(lambda: service.metric("running_requests") == 11)


def test_a_grade_waits_for_none_of_another_keys(service):
    def ask():
        return service.tutor("grade", OTHER_KEY, key="2", answer="1 + 1 = 2").json()["verdict"]

    assert ask() == "correct"
    with ExitStack() as grades:
        for _ in range(10):
            body = '{"key": "10000000!", "answer": "2"}'
            grades.enter_context(post(service, "/v1/tutor/grade", body))
        wait_for(lambda: service.metric("open_requests") == 10)
        assert ask() == "correct"
        assert service.metric("open_requests") >= 6


def test_images_that_cannot_fit_are_refused_before_any_is_decoded(service):
    header_alone = {"url": to_data_url(Image.new("RGB", (2048, 2048)))[:402]}
    with pytest.raises(openai.BadRequestError, match="images are too long for the context"):
        service.chat(user(*[header_alone] * 3))
    with pytest.raises(openai.BadRequestError, match="damaged"):
        service.chat(user(*[header_alone | {"detail": "low"}] * 3))
