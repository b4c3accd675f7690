"""Images, as they come through the API."""

import asyncio
import base64
import contextlib
import io
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from PIL import Image

from lookaway.completion import downloads
from lookaway.core.errors import ImageError
from tests.support.images import noise
from tests.support.service import user


def saved(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def data_url(content, media_type="image/png"):
    return {"url": f"data:{media_type};base64,{base64.b64encode(content).decode()}"}


def seen(service, *images):
    """The image tokens, and the odds of a token that lost: they tell images apart."""
    reply = service.chat(user(*images, "Well?"), max_tokens=1, logprobs=True, top_logprobs=2)
    return reply.vision["image_tokens"], reply.choices[0].logprobs.content[0].top_logprobs[
        1
    ].logprob


def refusal(service, image_url):
    with pytest.raises(openai.BadRequestError) as caught:
        service.chat(user("This:", image_url))
    assert (caught.value.code, caught.value.param) == ("invalid_image", "messages[0].content[1]")
    return caught.value.body["message"]


@pytest.fixture(scope="module")
def site():
    """A web server of our own, which the service may call as `localhost` and by no other name."""
    visits = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append((self.headers["Host"].partition(":")[0], self.path))
            target = {
                "/moved": "/picture",
                "/loop": "/loop",
                "/away": f"http://127.0.0.1:{server.server_port}/picture",
                "/file": "file:///picture.png",
            }.get(self.path)
            self.send_response(302 if target else 404 if self.path == "/gone" else 200)
            self.send_header("Location", target or "")
            self.end_headers()
            time.sleep(self.path == "/slow")
            with contextlib.suppress(ConnectionError):
                self.wfile.write(bytes(9 << 20) if self.path == "/huge" else saved(noise(0)))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.visits, server.url = visits, f"http://localhost:{server.server_port}"
        yield server
        server.shutdown()


def test_the_model_sees_the_same_picture_however_it_was_saved(service):
    exif = Image.Exif()
    exif[0x0112] = 6
    on_its_side = saved(noise(0).transpose(Image.Transpose.ROTATE_90), exif=exif)
    upright = seen(service, noise(0))
    assert seen(service, noise(1)) != pytest.approx(upright, abs=1e-3)
    for url in (
        data_url(on_its_side),
        data_url(saved(noise(0), "TIFF"), "image/jpeg"),
        data_url(saved(noise(0).convert("RGBA"), "WEBP", lossless=True), ""),
    ):
        assert seen(service, url) == pytest.approx(upright, abs=1e-3)


def test_a_scan_beside_a_photo(service):
    assert seen(service, noise(0).convert("1"), data_url(saved(noise(1), "HEIF")))[0] == 96


@pytest.mark.parametrize("size", [(1, 1), (332, 27), (4096, 18), (1, 4000)])
def test_odd_sizes_are_answered(service, size):
    assert seen(service, noise(0, *size))[0] > 0


def test_a_48_megapixel_photo_is_shrunk_to_the_budget(service):
    photo = data_url(saved(Image.new("RGB", (8000, 6000), "ivory"), "JPEG"))
    assert 4000 < seen(service, photo)[0] <= 4096
    assert seen(service, photo | {"detail": "low"})[0] <= 256


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (
            data_url(saved(noise(0), "JPEG")[:4000]),
            "damaged or not an image; save it as one of PNG",
        ),
        (data_url(b"<html></html>"), "damaged or not an image"),
        (data_url(saved(Image.new("1", (20000, 20000)))), "over 120 megapixels"),
        ({"url": "data:image/svg+xml,<svg/>"}, "not in base64"),
        ({"url": "data:image/png;base64,é"}, "not in base64"),
        ({"url": "http://["}, "cannot download"),
    ],
    ids=range(6),
)
def test_what_is_no_image_is_named(service, url, cause):
    message = refusal(service, url)
    assert "messages[0].content[1]" in message
    assert cause in message


def test_files_are_never_read(service, tmp_path):
    noise(0).save(path := tmp_path / "picture.png")
    for url in (str(path), path.as_uri(), path.name):
        assert "files are not read" in refusal(service, {"url": url})


def test_only_allowed_hosts_are_called(service, site):
    assert seen(service, {"url": f"{site.url}/moved"})[0] == 48
    other = f"127.0.0.1:{site.server_port}"
    for url in (f"http://{other}/picture", f"http://localhost@{other}/", f"{site.url}/away"):
        assert "--image-hosts" in refusal(service, {"url": url})
    assert {host for host, _ in site.visits} == {"localhost"}


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/loop", "redirects more than"), ("/gone", "answered 404"), ("/file", "files are not read")],
)
def test_a_download_that_fails(service, site, path, cause):
    assert cause in refusal(service, {"url": site.url + path})


def test_a_download_counts_towards_the_bodys_limit(service, site):
    with pytest.raises(openai.APIStatusError, match="over 8 MiB"):
        service.chat(user({"url": f"{site.url}/huge"}))


def test_a_download_has_a_time_limit(site, monkeypatch):
    monkeypatch.setattr(downloads, "DOWNLOAD_SECONDS", 0.2)
    with pytest.raises(ImageError, match=r"takes over 0\.2 s"):
        asyncio.run(downloads.download(f"{site.url}/slow", "it", ["localhost"], print))
