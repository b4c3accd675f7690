"""What a training run can be told. The defaults are the TVC paper's."""

from dataclasses import asdict, dataclass, field
from typing import Any

from lookaway.core.digests import digest_of
from lookaway.distill.examples import Layout
from lookaway.models.model import Model


@dataclass(frozen=True)
class Options:
    layout: Layout = "dropped"
    pool: int | None = None
    after: int | None = None
    lora: int | None = None
    learning_rate: float | None = None
    epochs: float = 5
    batch_size: int = 1
    accumulate: int = 4
    save_steps: int = 100
    trainer_options: dict[str, Any] = field(default_factory=dict)

    def digest(self, examples_digest: str, model: Model) -> str:
        """Stored with a run, which resumes only if all that shapes its weights is the same."""
        shaping = {name: value for name, value in asdict(self).items() if name != "save_steps"}
        profile = model.profile.model_dump(mode="json")
        return digest_of(shaping, examples_digest, model.name, profile)
