"""One tenant's cached embeddings are of no use to another."""

import pytest

from tests.support.engine import Case, tvc
from tests.support.images import noise
from tests.support.setups import on


@on(where=lambda setup: setup.name.endswith("page64"))
@pytest.mark.parametrize(("vision", "digest"), [(None, "aa"), (tvc(3, after=1), "bb")])
def test_tenants_share_no_embedding(engine, vision, digest):
    """Two images claim one hash, so a hit in the cache shows as the other image's answer."""
    first, second = (Case([noise(seed, 448, 224)], vision) for seed in (0, 1))
    engine.assert_exact(first, engine.generate(first, cache_salt="a", mm_hashes=[digest]))
    engine.assert_exact(second, engine.generate(second, cache_salt="b", mm_hashes=[digest]))
    engine.post("/flush_cache?timeout=30")
    engine.assert_exact(first, engine.generate(second, cache_salt="a", mm_hashes=[digest]))
