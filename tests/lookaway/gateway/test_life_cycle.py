"""The service's life: its start, its children's deaths, and its end."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import openai
import pytest

from radix_ext.settings import SHARED_FOLDER_VARIABLE
from tests.support.engine import mvw
from tests.support.images import noise
from tests.support.service import KEY, LOOKAWAY, Service, survivors, user, wait_for


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--host", "0.0.0.0"], {}, "set LOOKAWAY_API_KEYS"),
        ([], {"LOOKAWAY_HOST": "::", "LOOKAWAY_API_KEYS": " ,"}, "set LOOKAWAY_API_KEYS"),
        ([], {"LOOKAWAY_MAX_IMAGES": "many"}, "--max-images: Input should be a valid integer"),
        ([], {"LOOKAWAY_ENGINE_OPTIONS": "tp_size: 2"}, "LOOKAWAY_ENGINE_OPTIONS is not JSON"),
        (["--policy", "mvw:afetr=2"], {}, "--policy: vision.afetr: unknown field"),
        (["--ready-file", "/dev/null/ready"], {}, "choose another --ready-file"),
        (["--data-dir", "/dev/null/data"], {}, "choose another --data-dir"),
        (["--model", "no/such/model"], {}, "cannot get the model"),
        (["--replicas", "3", "--max-replicas", "2"], {}, "give at least 3"),
        (["--tensor-parallel", "2", "--gpus-per-replica", "1"], {}, "below --tensor-parallel"),
        (["--ray-address", "ray://localhost:10001"], {}, "give the head's HOST:PORT"),
        (["--replicas", "2", "--port", "TAKEN"], {}, "choose another --port"),
        (["--port", "TAKEN"], {}, "choose another --port"),
    ],
)
def test_a_bad_start_is_one_line(tmp_path, flags, env, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [flag.replace("TAKEN", str(taken.getsockname()[1])) for flag in flags]
        env = {**os.environ, "LOOKAWAY_PORT": "0", "LOOKAWAY_DATA_DIR": str(tmp_path), **env}
        result = subprocess.run(
            [LOOKAWAY, "serve", *flags], env=env, capture_output=True, text=True
        )
    [line] = result.stderr.splitlines()
    assert (result.returncode, cause in line) == (1, True), line


@pytest.mark.parametrize("moment", ["in the upload", "queued", "mid-stream", "plain call"])
def test_a_client_that_disconnects_frees_its_place(service, moment):
    def requests(**labels):
        return service.metric("requests_total", **labels)

    left, failed = requests(status="499"), requests(status="500")
    service.slow_down(0.05)  # Unless it is aborted, each request outlasts the wait for idleness.
    request = {"messages": [user(noise(0), "a" * 5000)], "vision": mvw(2), "n": 1}
    body = json.dumps(request | {"stream": moment != "plain call"}).encode()
    blocker = service.chat(user("b" * 5000), stream=True) if moment == "queued" else None

    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)) as connection:
        connection.sendall(
            f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {KEY}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        connection.sendall(body[:-1] if moment == "in the upload" else body)
        gauge = {"in the upload": "open_requests", "queued": "waiting_requests"}
        wait_for(lambda: service.metric(gauge.get(moment, "kv_released_bytes")))
    wait_for(lambda: requests(status="499") == left + 1)
    if blocker:
        wait_for(lambda: not service.metric("waiting_requests"), 15)
        blocker.close()
    service.wait_until_idle()
    assert requests(status="500") == failed


def test_flags_take_effect_and_an_engine_that_stalls_is_replaced(checkpoint, tmp_path):
    (ready := tmp_path / "ready.json").write_text("from an earlier service")
    flags = ("--stall-seconds=4", "--no-page", "--policy=mvw:after=1", f"--ready-file={ready}")
    service = Service(checkpoint("scripted"), tmp_path, *flags)
    try:
        assert not ready.exists()
        service.wait_until_ready()
        assert json.loads(ready.read_bytes()) == {"api": service.url, "page": None}
        assert "Policy:   mvw:after=1. Images are withdrawn after at most 1 " in service.output()
        [event] = service.chat(user(noise(0)), max_tokens=4).vision["events"]
        assert (event["at"], event["kind"]) == (1, "withdraw")
        stream = service.chat(user("Well?"), stream=True)
        frozen = service.child("sglang::scheduler")
        frozen.suspend()
        with pytest.raises(openai.InternalServerError, match="the engine stopped"):
            service.chat(user("Well?"))
        with pytest.raises(openai.APIError, match="the engine stopped"):
            list(stream)
        assert survivors([frozen]) == []
        wait_for(lambda: service.child("--model-path"))
        assert "the engine was silent for 4 s" in service.output()
    finally:
        service.kill()


def half_done_batch(service):
    items = [{"question": "solve it", "vision": "off"}] * 40
    batch = service.tutor("batches", items=items).json()["id"]
    wait_for(lambda: service.results(batch))
    return batch


def assert_one_result_each(service, batch):
    assert service.ended(batch).request_counts.to_dict() == {
        "total": 40,
        "completed": 40,
        "failed": 0,
    }
    results = service.results(batch)
    assert sorted((r["index"], r["answer"]) for r in results) == [(n, "12") for n in range(40)]


def test_a_batch_outlives_redis_and_chat_goes_on_without_it(service):
    service.slow_down(0.05)
    batch, redis = half_done_batch(service), service.child("redis-server")
    socket_file = service.data_dir / "redis" / "redis.sock"
    # A folder in its socket's place keeps it from starting again.
    socket_file.unlink()
    socket_file.mkdir()
    redis.kill()
    try:
        refused = service.tutor("batches", items=[{"question": "solve it"}])
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert service.chat(user("Well?"), max_tokens=2).usage.completion_tokens == 2
        wait_for(lambda: not service.metric("store_up"))
    finally:
        socket_file.rmdir()
    wait_for(lambda: service.metric("store_up"))
    service.slow_down(None)
    assert_one_result_each(service, batch)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "data").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "none", disk]).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_with_the_disk_full_chat_goes_on_and_no_batch_is_lost(checkpoint, small_disk):
    flags = ("--no-page", "--engine-options", '{"max_running_requests": 4}')
    service = Service(checkpoint("scripted"), small_disk.parent, *flags)
    try:
        service.wait_until_ready()
        service.slow_down(0.02)
        batch, filler = half_done_batch(service), small_disk / "filler"
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(300 << 20))
        wait_for(lambda: "Redis stopped" in service.output())
        assert service.tutor("batches", items=[{"question": "solve it"}]).status_code == 503
        assert service.chat(user(noise(0)), max_tokens=2).usage.completion_tokens == 2
        filler.unlink()
        service.slow_down(None)
        wait_for(lambda: service.http.get(f"/v1/batches/{batch}").is_success)
        assert_one_result_each(service, batch)
        assert service.metric("engine_restarts_total") == 0
    finally:
        service.kill()


def test_a_second_service_cannot_have_the_data_directory(service):
    command = [LOOKAWAY, "serve", "--port", "0", "--data-dir", service.data_dir]
    assert (
        "another service uses it" in subprocess.run(command, capture_output=True, text=True).stderr
    )


def strand_pixels(service, pool):
    """Stops the scheduler, so that a decoded image stays in shared memory on its way there."""
    [engine] = service.engines()
    folder = Path(engine.environ()[SHARED_FOLDER_VARIABLE])
    service.child("sglang::scheduler").suspend()
    pool.submit(service.chat, user(noise(0)))
    return wait_for(lambda: set(folder.parent.glob(f"{folder.name}.sgl_mm_*")))


def temporary_files(service):
    """Those that the engine's processes have open, mapped or bound."""
    [engine] = service.engines()
    paths = set()
    for process in (engine, *engine.children(recursive=True)):
        paths |= {file.path for file in (*process.open_files(), *process.memory_maps())}
        paths |= {connection.laddr for connection in process.net_connections("unix")}
    ours = (Path(__file__).parents[3], service.model, service.data_dir, sys.prefix)
    temporary = (Path(path) for path in paths if path.startswith(("/dev/shm/", "/tmp/")))
    return {path for path in temporary if not any(map(path.is_relative_to, ours))}


@pytest.mark.last
def test_no_child_outlives_sigkill_and_a_batch_does(service):
    service.slow_down(0.05)
    service.tutor("grade", key="1", answer="1")
    batch, family = half_done_batch(service), service.process.children(recursive=True)
    for word in ("lookaway_ui", "sglang::scheduler", "redis-server", "grading.process"):
        assert service.child(word) in family
    with ThreadPoolExecutor() as pool:
        files = temporary_files(service) | strand_pixels(service, pool)
        service.kill()
    assert survivors(family) == []
    service.start()
    assert list(filter(Path.exists, files)) == []
    wait_for(lambda: service.metric("store_up"))
    assert_one_result_each(service, batch)


@pytest.mark.last
def test_a_dead_engine_fails_its_requests_and_is_replaced(service):
    service.slow_down(0.05)
    batch = half_done_batch(service)
    with ThreadPoolExecutor() as pool:
        plain = pool.submit(service.chat, user("Well?"))
        stream = service.chat(user("Well?"), stream=True)
        wait_for(lambda: service.metric("running_requests", policy="auto") == 2)
        files = temporary_files(service) | strand_pixels(service, pool)
        service.child("sglang::scheduler").kill()
        service.child("lookaway_ui").kill()
        with pytest.raises(openai.APIError, match="the engine stopped"):
            list(stream)
        assert plain.exception(30).status_code == 503
    wait_for(lambda: not service.is_ready())
    assert service.http.get("/health").is_success
    service.wait_until_ready()
    assert service.chat(user("Well?"), max_tokens=3).usage.completion_tokens == 3
    assert service.metric("engine_restarts_total") == 1
    assert list(filter(Path.exists, files)) == []
    assert service.http.get(service.page_url).is_success
    assert_one_result_each(service, batch)


@pytest.mark.last
def test_sigterm_lets_answers_finish_and_a_second_signal_does_not(service):
    family = service.process.children(recursive=True)
    service.slow_down(0.05)
    short, endless = (service.chat(user("Well?"), stream=True, max_tokens=n) for n in (40, 600))
    service.process.send_signal(signal.SIGTERM)
    wait_for(lambda: not service.is_ready())
    with pytest.raises(openai.InternalServerError, match="shutting down"):
        service.chat(user("Well?"))
    assert list(short)[-1].choices[0].finish_reason == "length"

    service.process.send_signal(signal.SIGTERM)
    with pytest.raises(openai.APIError, match="the engine stopped"):
        list(endless)
    assert service.process.wait(30) == 0
    assert survivors(family) == []
    assert list(service.data_dir.glob("lookaway-uploads-*")) == []
