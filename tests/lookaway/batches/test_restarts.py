"""A service that comes back with another model, other weights or other keys."""

import shutil
import time
from contextlib import closing

import pytest

from lookaway.client.api import Client as Api
from lookaway.client.target import Target
from lookaway.core.errors import LookawayError
from lookaway.problems.reader import read_problems
from lookaway.protocol.address import Address
from lookaway.runs import batch_service
from lookaway.runs.batch_run import Run
from lookaway.runs.journal import open_journal
from tests.lookaway.batches.test_batch_api import line, read, submit
from tests.support.second_gateway import second_gateway
from tests.support.service import KEY, OTHER_KEY, wait_for


def run_another_batch(gateway):
    """By its end, the worker has had every chance to take an earlier one's items."""
    assert gateway.ended(submit(gateway, line("a", "Hi")).id).request_counts.completed == 1


def test_a_batch_waits_for_its_model_and_its_key(service, tmp_path, caplog):
    other_model = shutil.copytree(service.model, tmp_path / "other")
    with second_gateway(service, tmp_path, batch_concurrency=0) as gateway:
        batch = submit(gateway, line("a", "Hi"), line("b", "Hi", model=str(service.model)))
        theirs = gateway.tutor("batches", OTHER_KEY, items=[{"question": "solve it"}]).json()["id"]

    with second_gateway(service, tmp_path, other_model) as gateway:
        run_another_batch(gateway)
        found = gateway.client.batches.retrieve(batch.id)
        assert (found.progress, found.waiting["code"]) == (0, "model_not_served")
        assert gateway.results(theirs, OTHER_KEY) == []

    with second_gateway(service, tmp_path, api_keys=[KEY]) as gateway:
        ended = gateway.ended(batch.id)
        outputs = read(gateway, ended.output_file_id)
        assert [output["response"]["body"]["model"] for output in outputs] == [batch.model] * 2
        assert ended.waiting is None
        wait_for(lambda: "their API key is not in use: 1" in caplog.text)
        assert gateway.metric("batch_items_total") == 2


def test_a_command_says_that_the_weights_changed_and_mixes_no_answers(
    service, tmp_path, monkeypatch
):
    def restart_engine_with(config):
        def fingerprint():
            return submit(gateway).model_fingerprint

        before, gateway.engine.replicas = fingerprint(), 0
        (model / "config.json").write_text(config)
        time.sleep(0.3)  # No engine starts faster.
        gateway.engine.replicas = 1
        wait_for(lambda: fingerprint() != before)

    def tell(line):
        told.append(line)
        restart_engine_with(config)

    model, told = shutil.copytree(service.model, tmp_path / "model"), []
    config = (model / "config.json").read_text()
    (table := tmp_path / "a.csv").write_text("question\n" + "solve it\n" * 5)
    entries = read_problems(table, {}, tmp_path).entries
    monkeypatch.setenv("LOOKAWAY_API_KEY", KEY)
    monkeypatch.setattr(batch_service, "tell", tell)
    with second_gateway(service, tmp_path, model) as gateway:
        command = batch_service.BatchService(Target(gateway.url), tmp_path / "out")
        client = Api(Address(gateway.url, KEY))
        with closing(open_journal(tmp_path / "out", [])) as journal, client:
            gateway.engine.replicas = 0
            next(Run(entries, journal, str(model)).steps(client, client.model_card()))
            restart_engine_with(config + " ")
            command.finish(run := Run(entries, journal, str(model)), "answering")
            assert [result["answer"] for result in run.results()] == ["12"] * 5
            assert ["other weights" in line for line in told] == [True]

        with closing(open_journal(tmp_path / "later", [])) as journal:
            run = Run(entries, journal, "the model before")
            with pytest.raises(LookawayError, match="changed its model"):
                command.finish(run, "answering")
