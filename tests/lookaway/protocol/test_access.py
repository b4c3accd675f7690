"""Who gets in."""

import httpx
import openai
import psutil
import pytest

from tests.support.service import KEY, Service, user


def status(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options).status_code


def test_keys_guard_the_api_the_metrics_and_the_page(service):
    with pytest.raises(openai.AuthenticationError, match="missing or wrong"):
        service.chat(user("Hi"), key=KEY[:-1])
    paths = ("/v1/models", "/metrics", "/health", "/ready")
    assert [status(service.url + path) for path in paths] == [401, 401, 200, 200]
    for url in (service.page_url, f"{service.page_url}/config"):
        assert [status(url, auth=auth) for auth in (None, ("", "no"), ("", KEY))] == [401, 401, 200]
    foreign = {"Origin": "https://other.example"}
    assert status(service.page_url, auth=("", KEY), headers=foreign) == 403


def test_the_replica_answers_nobody_else(service):
    url = str(service.replica().base_url)
    for path in ("/v1/models", "/metrics", "/health_generate"):
        assert status(url + path, headers={"Authorization": f"Bearer {KEY}"}) == 401
    family = [service.process, *service.process.children(recursive=True)]
    sockets = [found for process in family for found in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_with_no_keys_only_this_machines_own_pages_get_in(checkpoint, tmp_path):
    service = Service(checkpoint("scripted"), tmp_path)
    try:
        starting = service.http.post("/v1/chat/completions", json={"messages": [user("Hi")]})
        assert (starting.status_code, "retry-after" in starting.headers) == (503, True)
        assert (status(f"{service.url}/health"), service.is_ready()) == (200, False)
        assert service.http.get("/").headers["location"] == f"{service.page_url}/"
        for base, path in ((service.url, "/v1/models"), (service.page_url, "/")):
            for headers, wanted in (
                ({}, 200),
                ({"Origin": base}, 200),
                ({"Host": "localhost:1"}, 200),
                ({"Host": "[::1]:1"}, 200),
                ({"Host": "rebound.example"}, 403),
                ({"Host": "localhost.rebound.example"}, 403),
                ({"Origin": "https://other.example"}, 403),
                ({"Origin": "http://127.0.0.1:1"}, 403),
                ({"Origin": "null"}, 403),
            ):
                assert status(base + path, headers=headers) == wanted, (base, headers)
    finally:
        service.kill()
