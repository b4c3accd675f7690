import functools
import os

import pytest
import torch
from hypothesis import settings

from lookaway.engine.replica import Replica, profile_options
from lookaway.models.model import Model
from tests.support.engine import Engine
from tests.support.families import FAMILIES
from tests.support.service import KEYS, LIMITS, Service

# The workers share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each set-up's tests together and on one worker, which runs one engine at a time."""

    def group_name(item):
        setup = getattr(item, "callspec", None) and item.callspec.params.get("setup")
        if item.path.parent.name == "cluster":
            return item.path.stem
        return setup.name if setup else "service" * ("service" in item.fixturenames)

    items.sort(key=lambda item: (group_name(item), bool(item.get_closest_marker("last"))))
    for item in items:
        # xdist starts the largest groups first. Apart, Ray's few slow tests would run last, alone.
        name = "cluster" if item.path.parent.name == "cluster" else group_name(item)
        item.add_marker(pytest.mark.xdist_group(name or item.path.stem))


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a family's model."""

    @functools.cache
    def get(family):
        return FAMILIES[family].save(tmp_path_factory.mktemp(family))

    return get


@pytest.fixture(scope="session")
def running_engine(checkpoint):
    running = {}

    def stop():
        while running:
            running.popitem()[1].replica.stop()

    def get(setup):
        if setup not in running or running[setup].replica.process.poll() is not None:
            stop()
            folder = checkpoint(setup.family)
            profile = Model.find(str(folder)).profile
            options = profile_options(profile) | setup.server_options()
            replica = Replica(folder, options, setup.server_env())
            family = FAMILIES[setup.family]
            running[setup] = Engine(replica, family.reference(folder, profile), profile, setup)
            replica.wait_until_ready()
        return running[setup]

    yield get
    stop()


@pytest.fixture
def engine(setup, running_engine):
    """An idle engine with an empty cache, which must hold nothing when the test ends."""
    engine = running_engine(setup)
    log_start = engine.replica.log_path.stat().st_size
    engine.post("/flush_cache?timeout=30")
    yield engine
    print(engine.replica.log_path.read_bytes()[log_start:][-6000:].decode(errors="replace"))
    engine.slow_down(None)
    engine.wait_until_nothing_is_held()


@pytest.fixture(scope="session")
def running_service(checkpoint, tmp_path_factory):
    env = KEYS | {"LOOKAWAY_IMAGE_HOSTS": "localhost"}
    service = Service(checkpoint("scripted"), tmp_path_factory.mktemp("service"), *LIMITS, env=env)
    yield service
    service.kill()


@pytest.fixture
def service(running_service):
    """A ready `lookaway serve` with two keys, which must be idle when the test ends."""
    service = running_service
    if service.process.poll() is not None:
        service.start()
    service.wait_until_ready()
    yield service
    print(service.output()[-4000:])
    if service.process.poll() is None and service.is_ready():
        service.slow_down(None)
        service.wait_until_idle()
