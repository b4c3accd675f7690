import pytest

from tests.support.batch_store import open_bench


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["private", "outside"])
async def bench(request, tmp_path):
    async with open_bench(tmp_path, request.param) as bench:
        yield bench


@pytest.fixture
async def private_bench(tmp_path):
    async with open_bench(tmp_path / ("deeper than a socket's path may be " * 4)) as bench:
        yield bench
