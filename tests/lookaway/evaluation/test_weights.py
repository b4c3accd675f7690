"""A journal's answers are reused only for the weights that gave them."""

import os
from contextlib import closing

import pytest

from lookaway.client.api import ModelCard
from lookaway.evaluation.weights import weights_key
from lookaway.runs.journal import open_journal


@pytest.fixture
def key(tmp_path):
    def run(model, started):
        card = ModelCard(str(model), False, 0, 1, 1, None, {}, started)
        with closing(open_journal(tmp_path / "out", ())) as journal:
            return weights_key(journal, card)

    return run


def train(folder, at):
    (folder / "model.safetensors").write_bytes(b"as many bytes each time")
    os.utime(folder / "model.safetensors", (at, at))


def test_a_model_retrained_into_its_folder(key, tmp_path, capsys):
    train(tmp_path, at=10)
    assert key(tmp_path, started=20) == key(tmp_path, started=30) == ()
    assert not capsys.readouterr().err

    train(tmp_path, at=40)
    stale = key(tmp_path, started=30)
    assert "may hold the older model" in capsys.readouterr().err
    fresh = key(tmp_path, started=50)
    assert "has changed since the last run" in capsys.readouterr().err
    assert len({(), stale, fresh}) == 3
    assert key(tmp_path, started=60) == fresh
    assert not capsys.readouterr().err


def test_a_model_on_another_machine(key, capsys):
    assert key("/models/theirs", started=20) == key("/models/theirs", started=20) == ()
    assert not capsys.readouterr().err
    assert key("/models/theirs", started=30) == ()
    assert "if the model has changed, choose another --out" in capsys.readouterr().err
