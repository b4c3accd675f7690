"""On the page, a key can neither reach another's things nor hold them up."""

import base64
import io
import re
import shutil
import socket
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.images import noise
from tests.support.page import API, Tab, file_at
from tests.support.service import KEY, OTHER_KEY, wait_for


@pytest.fixture
def ours(service):
    with closing((tab := Tab(service, KEY)).http):
        yield tab


@pytest.fixture
def theirs(service, ours):
    """Another key, which has learnt our session's id."""
    with closing((tab := Tab(service, OTHER_KEY)).http):
        tab.session = ours.session
        yield tab


def photo(seed, mode="RGB"):
    noise(seed).convert(mode).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def paths_in(shown):
    return set(re.findall(r'"path": "([^"]+)"', shown))


def test_an_upload_has_no_address_for_another_key(ours, theirs):
    path = ours.upload("work.png", photo(1))
    assert ours.download(path).content == photo(1)
    assert ours.download(path).headers["cache-control"] == "private, no-cache"

    # The same photo from another key tells it nothing, not even by its file's date.
    written = Path(path).stat().st_mtime_ns
    copy = theirs.upload("work.png", photo(1))
    assert (copy != path, Path(path).stat().st_mtime_ns) == (True, written)
    assert ours.upload("work.png", photo(1)) == path

    their_folder, relative = Path(copy).parents[1], Path(*Path(path).parts[-3:])
    for name in (path, relative, f"{their_folder}/%2e%2e/{relative}", f"{path}%0a", f"/{path}"):
        for route in ("file=", "file/", "proxy=", "%66ile="):
            for method in ("GET", "HEAD"):
                assert theirs.http.request(method, f"{API}/{route}{name}").status_code == 404
    for folder in ("assets", "static", "svelte"):
        assert theirs.http.get(f"/{folder}/{'%2e%2e/' * 12}{path}").status_code in (403, 404)
    assert theirs.download(path).content == theirs.download(f"{path}.absent").content


def test_another_keys_file_is_no_input(ours, theirs, service):
    path, own = ours.upload("work.png", photo(2)), theirs.upload("own.png", photo(3))
    around = f"{Path(own).parents[1]}/../{Path(*Path(path).parts[-3:])}"
    address = f"{service.page_url}{API}/file={path}"
    empty_box = {"text": "", "files": []}
    for file in (file_at(path), file_at(around), {"path": path}, {"url": address}):
        for reply in (
            theirs.ask("about pens", file_at(own), file),
            theirs.join("compare", {"text": "", "files": [file]}, *["off", -1, -1, -1] * 2),
            theirs.join("_attach", file, empty_box),
            theirs.start_batch(file),
        ):
            assert reply.status_code == 404
            assert reply.json()["detail"] == "this key has no such file; upload it again"

    table = theirs.upload("stack.csv", f"question,image\nsolve it,{path}\n".encode())
    theirs.start_batch(file_at(table))
    assert "1 problem: 1 error." in theirs.shown()


def test_what_the_page_makes_belongs_to_the_key(ours, theirs):
    upload = ours.upload("work.png", photo(4))
    with_alpha = ours.upload("camera.png", photo(4, "RGBA"))
    inline = "data:image/png;base64," + base64.b64encode(photo(5)).decode()
    ours.ask("about pens", file_at(upload))
    ours.start_batch(file_at(upload))
    ours.join("_attach", file_at(with_alpha, url=inline), {"text": "", "files": []})
    ours.join("fill")
    paths = paths_in(ours.shown())
    names = {Path(path).name for path in paths}
    assert {"work.png.shown.png", "report.html", "results.csv", "camera.png"} < names
    assert "Bar chart.png" in names
    assert not any(map(Path.is_file, Path(upload).parents[2].iterdir()))
    for path in paths:
        assert (ours.download(path).status_code, theirs.download(path).status_code) == (200, 404)


def test_a_conversation_is_not_read_or_changed_through_its_id(ours, theirs):
    ours.ask("My secret, about pens")
    query = {"session_hash": ours.session}
    assert theirs.http.get(f"{API}/queue/data", params=query).status_code == 404
    assert "My secret" in ours.shown()

    theirs.ask("An intrusion, about pens")
    theirs.join("stop", None)
    assert "secret" not in theirs.shown()
    theirs.join("clear")
    theirs.shown()

    ours.join("stop", None)
    history = ours.shown()
    assert ("My secret" in history, "intrusion" in history) == (True, False)


def test_only_its_own_key_cancels_an_answer(ours, theirs, service):
    service.slow_down(0.2)
    event = ours.ask("about pens").json()["event_id"]
    wait_for(lambda: service.metric("running_requests"))
    assert theirs.cancel("answer", event).is_success
    with theirs.http.stream("GET", f"{API}/heartbeat/{ours.session}") as heartbeat:
        assert next(heartbeat.iter_lines()) == "data: ALIVE"
    service.slow_down(None)
    assert "There was no image to withdraw." in ours.shown()
    # An event that has lost its place starts again, and asks its question twice.
    ours.join("stop", None)
    assert ours.shown().count("about pens") == 1


def test_an_uploads_progress_is_its_keys(ours, theirs):
    def progress(tab):
        return tab.http.get(f"{API}/upload_progress", params={"upload_id": ours.session}).text

    ours.upload("work.png", photo(6), upload_id=ours.session)
    # Reading it to its end forgets it, so this would read and forget ours if the two were one.
    theirs.upload("own.png", photo(7), upload_id=ours.session)
    assert "done" in progress(theirs)
    assert "done" in progress(ours)


def test_gradios_other_routes_are_closed(ours, service):
    event = ours.ask("about pens").json()["event_id"]
    body = {"data": [None], "session_hash": ours.session, "event_id": event}
    for method, route in (
        *(("POST", route) for route in ("call/stop", "call/v2/stop", "run/stop", "api/stop")),
        *(("POST", route) for route in (f"stream/{event}", f"stream/{event}/close")),
        *(("POST", route) for route in ("component_server", "process_recording", "queue/join/")),
        *(("GET", route) for route in (f"call/answer/{event}", f"call/v2/answer/{event}")),
        *(("GET", route) for route in ("deep_link", "queue/status", "queue/data%0a", "runs")),
        ("GET", f"stream/{ours.session}/0/1/playlist-file"),
    ):
        query = {"session_hash": ours.session}
        reply = ours.http.request(method, f"{API}/{route}", params=query, json=body)
        assert reply.status_code == 404
        assert "programs should call the API" in reply.text
    assert "Pens cost" in ours.shown()


def test_the_page_keeps_its_temporary_files_in_the_data_directory(service):
    assert Path(service.child("lookaway_ui").environ()["TMPDIR"]).parent == service.data_dir


def test_a_bad_upload_or_event_is_refused_and_leaves_nothing(ours, service):
    folder = Path(ours.upload("..", b"named like a folder")).parents[1]
    before = set(folder.rglob("*"))
    form = {"files": {"files": ("a.png", b"a")}, "data": {"field": "held in memory"}}
    assert ours.http.post(f"{API}/upload", **form).status_code == 400
    assert ours.http.post(f"{API}/upload", content=iter([b"of no stated size"])).status_code == 400
    assert ours.ask("a" * (9 << 20)).status_code == 413
    assert ours.http.post(f"{API}/queue/join", content=b"[" * 100_000).status_code == 400

    with start_upload(service, shutil.disk_usage(folder).free * 3 // 4) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with start_upload(service, 1 << 20):
        wait_for(lambda: any(path.is_file() for path in set(folder.rglob("*")) - before))
    wait_for(lambda: set(folder.rglob("*")) == before)


def start_upload(service, size):
    host, port = service.page_url.removeprefix("http://").split(":")
    connection = socket.create_connection((host, int(port)), timeout=30)
    connection.sendall(
        f"POST {API}/upload HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {KEY}\r\n"
        f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {size}\r\n\r\n"
        '--b\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\nab'.encode()
    )
    return connection
