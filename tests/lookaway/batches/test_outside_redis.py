"""The API on the Redis that the chart and Compose start."""

import pytest
import redis

from tests.lookaway.batches import test_batch_api as api
from tests.lookaway.batches import test_uploads as uploads
from tests.support.outside_redis import outside_redis
from tests.support.second_gateway import second_gateway


@pytest.fixture(scope="module")
def gateway(running_service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    if running_service.process.poll() is not None:
        running_service.start()
    running_service.wait_until_ready()
    with (
        outside_redis(folder) as (_, url),
        second_gateway(running_service, folder, redis_url=url, batch_concurrency=6) as gateway,
    ):
        gateway.redis = redis.Redis.from_url(url)
        yield gateway


@pytest.fixture
def service(service, gateway):
    return gateway


test_a_file_saved_on_windows = api.test_a_file_saved_on_windows
test_a_bad_file = api.test_a_bad_file_fails_its_batch_by_line
test_files_come_back_whole = api.test_files_come_back_whole_and_are_listed_in_pages
test_keys_see_nothing_of_each_other = api.test_keys_see_nothing_of_each_other
test_an_idempotency_key_makes_one_batch = api.test_an_idempotency_key_makes_one_batch
test_a_photo = uploads.test_a_photo_is_answered_as_it_is_outside_a_batch


def test_a_full_redis_gives_503_and_accepted_batches_finish(service):
    service.slow_down(0.05)
    batch = api.submit(service, *(api.line(str(n), "Hi") for n in range(8)))
    service.redis.config_set("maxmemory", 1)
    service.slow_down(None)
    try:
        assert service.tutor("batches", items=[{}]).status_code == 503
        form = {"files": {"file": b"{}"}, "data": {"purpose": "batch"}}
        assert service.http.post("/v1/files", **form).status_code == 503
        assert len(api.read(service, service.ended(batch.id).output_file_id)) == 8
        assert service.client.files.delete(batch.input_file_id).deleted
        assert service.http.delete(f"/v1/batches/{batch.id}").is_success
    finally:
        service.redis.config_set("maxmemory", 0)
