"""`lookaway serve --replicas 2`, on a real Ray with two real engines. Some tests kill a part."""

import ipaddress
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import psutil
import pytest

from tests.lookaway.batches import test_batch_api
from tests.lookaway.completion import test_metrics
from tests.lookaway.gateway import test_life_cycle
from tests.lookaway.gateway.test_life_cycle import assert_one_result_each, half_done_batch
from tests.support.engine import mvw
from tests.support.images import noise
from tests.support.service import KEYS, LIMITS, OTHER_KEY, Service, survivors, user, wait_for

STALL_SECONDS = 5
TOKENS = "sglang_generation_tokens_total"


@pytest.fixture(scope="module")
def running_service(checkpoint, tmp_path_factory):
    flags = (*LIMITS, "--replicas", "2", "--no-page", "--stall-seconds", str(STALL_SECONDS))
    service = Service(checkpoint("scripted"), tmp_path_factory.mktemp("ray"), *flags, env=KEYS)
    yield service
    service.kill()


def by_replica(service, name):
    samples = [s for s in service.samples() if s.name in (name, f"lookaway_{name}")]
    names = {sample.labels["replica"] for sample in samples}
    return {replica: service.metric(name, samples, replica=replica) for replica in names}


def cached(reply):
    return reply.usage.prompt_tokens_details.cached_tokens


# What holds without Ray holds with it.
test_a_hundred_items = (
    test_batch_api.test_a_hundred_items_with_a_corrupt_image_and_an_overlong_prompt
)
test_promtool_finds_nothing_wrong = test_metrics.test_promtool_finds_nothing_wrong


@pytest.mark.parametrize("moment", ["in the upload", "mid-stream", "plain call"])
def test_a_client_that_disconnects_frees_its_place(service, moment):
    test_life_cycle.test_a_client_that_disconnects_frees_its_place(service, moment)
    wait_for(lambda: not service.metric("kv_load"))


def test_clients_that_disconnect_while_queued_or_in_prefill_leave_the_engine(service):
    service.slow_down(0.3)
    with ThreadPoolExecutor() as pool:
        # Each prompt takes ten chunks, and no engine has room for two.
        calls = [pool.submit(service.chat, user(c * 5000), timeout=2) for c in "wxyz"]
        wait_for(lambda: service.metric("waiting_requests"))
        assert all(isinstance(call.exception(), openai.APITimeoutError) for call in calls)
    service.wait_until_idle()
    wait_for(lambda: not service.metric("kv_load"))


def test_everything_listens_on_loopback_and_ray_wants_its_token(service):
    family = [service.process, *service.process.children(recursive=True)]
    hosts = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in family
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts
    assert not service.child("dashboard.py")  # It would call the clouds' metadata addresses.
    address = re.search(r"Ray: .* at (\S+)", service.output())[1]
    ask = f"import ray; ray._raylet.GcsClient({address!r}).internal_kv_keys(b'', None)"
    env = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a guess"}
    stranger = subprocess.run([sys.executable, "-c", ask], env=env, capture_output=True, text=True)
    assert "Authentication" in stranger.stderr


def test_repeated_images_and_follow_ups_find_their_cache(service):
    questions = [user(noise(100 + n), "about pens") for n in range(6)]
    before = by_replica(service, TOKENS)
    with ThreadPoolExecutor(6) as pool:
        first = list(pool.map(service.chat, questions))
    assert all(now > before.get(replica, 0) for replica, now in by_replica(service, TOKENS).items())
    assert all(cached(reply) < 48 for reply in first)
    for n, (question, reply) in enumerate(zip(questions, first, strict=True)):
        follow_up = service.chat(question, reply.choices[0].message, user("Sure?"), max_tokens=1)
        assert cached(follow_up) > 48
        assert cached(service.chat(user(noise(100 + n), "And this?"), max_tokens=1)) > 48


def test_more_than_five_requests_reach_a_replica_and_busy_ones_are_not_replaced(service):
    engines = service.engines()
    service.slow_down(0.2)
    with ExitStack() as streams, ThreadPoolExecutor(12) as pool:
        for stream in pool.map(lambda n: service.chat(user(noise(n)), stream=True), range(12)):
            streams.enter_context(stream)
        wait_for(lambda: service.metric("running_requests") == 12)
        running = by_replica(service, "running_requests").values()
        assert max(running) > 5
        assert min(running) > 0
        with pytest.raises(openai.RateLimitError):
            service.chat(user("One too many"))
        assert service.chat(user(noise(0)), key=OTHER_KEY, max_tokens=1).usage
        time.sleep(2 * STALL_SECONDS + 2)  # Past a probe of each engine, and its time limit.
        assert service.metric("running_requests") == 12
    assert service.engines() == engines
    assert service.metric("engine_restarts_total") == 0


def test_cpu_replicas_divide_the_memory_for_copies_of_images(service):
    limits = [int(engine.environ()["RADIX_EXT_HOST_MIB"]) << 20 for engine in service.engines()]
    assert len(limits) == 2
    assert 0 < sum(limits) <= psutil.virtual_memory().total / 4


def test_withdrawal_shows_up_as_room(service):
    large = noise(7, 1024, 1024)
    for vision, held in (("off", True), (mvw(1), False)):
        with service.chat(user(large), vision=vision, stream=True) as stream:
            service.slow_down(0.05)
            next(stream)
            wait_for(lambda: service.metric("kv_load") > 0)
            wait_for(lambda: (service.metric("kv_load") > 1024 / 8192) == held)  # noqa: B023
            assert service.metric("running_requests") == 1
        wait_for(lambda: not service.metric("kv_load"))


@pytest.mark.last
def test_when_a_scheduler_dies_under_load_its_work_moves_on_and_it_is_replaced(service):
    service.slow_down(0.05)
    image = noise(200)
    stream = service.chat(user(image), stream=True)
    [holder] = wait_for(
        lambda: [r for r, n in by_replica(service, "running_requests").items() if n]
    )
    [victim] = [engine for engine in service.engines() if is_busy(service, engine)]
    with ThreadPoolExecutor() as pool:
        plain = pool.submit(service.chat, user(image, "Well?"), max_tokens=100)
        wait_for(lambda: by_replica(service, "running_requests")[holder] == 2)
        batch = half_done_batch(service)
        next(p for p in victim.children() if "scheduler" in p.cmdline()[0]).kill()
        with pytest.raises(openai.APIError, match="the engine stopped"):
            list(stream)
        assert service.chat(user(image), max_tokens=2).usage.completion_tokens == 2
        assert plain.result().usage.completion_tokens == 100
    assert service.metric("retries_total") >= 1
    assert_one_result_each(service, batch)

    wait_for(lambda: len(by_replica(service, "kv_token_bytes").keys() - {holder}) == 2, 180)
    wait_for(lambda: service.metric("replicas") == 2)
    assert service.metric("engine_restarts_total") == 1
    assert survivors([victim]) == []


def is_busy(service, engine):
    with service.replica(engine) as replica:
        return replica.get("/v1/loads").json()["loads"][0]["num_used_tokens"] > 0


@pytest.mark.last
def test_a_gateway_killed_mid_item_is_replaced_and_leaves_no_seat_taken(service):
    service.slow_down(0.05)
    batch, engines = half_done_batch(service), service.engines()
    with service.chat(user("Well?"), stream=True):
        service.child(":Gateway").kill()
    wait_for(lambda: not service.is_ready())
    service.wait_until_ready()
    service.slow_down(None)
    wait_for(lambda: service.metric("store_up"))
    assert_one_result_each(service, batch)
    wait_for(lambda: not service.metric("kv_load"))
    assert service.engines() == engines


@pytest.mark.last
def test_a_replica_that_is_killed_whole_and_then_sigterm(service):
    family = service.process.children(recursive=True)
    service.slow_down(0.05)
    with ThreadPoolExecutor() as pool:
        plain = pool.submit(service.chat, user(noise(300)), max_tokens=60)
        [victim] = wait_for(lambda: [e for e in service.engines() if is_busy(service, e)])
        victim.parent().kill()
        assert plain.result().usage.completion_tokens == 60

    short, endless = (service.chat(user("Well?"), stream=True, max_tokens=n) for n in (60, 600))
    service.process.send_signal(signal.SIGTERM)
    wait_for(lambda: not service.is_ready())
    assert list(short)[-1].choices[0].finish_reason == "length"
    family += service.process.children(recursive=True)
    service.process.send_signal(signal.SIGTERM)
    with pytest.raises(openai.APIError, match="the engine stopped"):
        list(endless)
    assert service.process.wait(60) == 0
    assert survivors(family) == []
