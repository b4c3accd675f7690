"""Tells a model's weights from those that an earlier run in the same folder asked."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from lookaway.client.api import ModelCard
from lookaway.core.digests import digest_of
from lookaway.core.terminal import tell
from lookaway.runs.journal import Journal

_MODEL_FILES = ("*.safetensors", "*.bin", "*config.json", "tokenizer*", "chat_template*")


def weights_key(journal: Journal, card: ModelCard) -> tuple[str, ...]:
    """What sets these weights' answers apart in the journal.

    It is empty for the first weights that the journal met, so that a journal that does not name
    its weights keeps its answers.
    """
    entry, stamp = digest_of("weights", card.id), _stamp(card)
    earlier = journal.results.get(entry, {})
    first, last = earlier.get("first") or stamp, earlier.get("last")
    if stamp and last and stamp != last:
        tell(f"{card.id} has changed since the last run, so that run's answers are not used.")
    elif not stamp and earlier and earlier["started"] != card.created:
        tell(
            f"The service has restarted, and the files of {card.id} are not on this machine. "
            "Earlier answers are reused; if the model has changed, choose another --out."
        )
    journal.note_result(entry, {"first": first, "last": stamp or last, "started": card.created})
    return (stamp,) if stamp and stamp != first else ()


def _stamp(card: ModelCard) -> str | None:
    """None if the model's files are not here. Reading the weights themselves would take minutes."""
    with suppress(OSError, ValueError):
        if not (folder := Path(card.id)).is_dir():
            config = try_to_load_from_cache(card.id, "config.json")
            return Path(config).parent.name if isinstance(config, str) else None  # The commit.
        stats = {path.name: path.stat() for name in _MODEL_FILES for path in folder.glob(name)}
        files = {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}
        if any(int(stat.st_mtime) > card.created for stat in stats.values()):
            tell(
                f"{card.id} was written after the service started, so the service may hold the "
                "older model; restart it to measure the new one."
            )
            return digest_of(files, card.created)
        return digest_of(files)
    return None
