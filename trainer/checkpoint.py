"""A run's checkpoint: tensors and plain data only, so that opening one executes nothing."""

import io
import json
from pathlib import Path
from typing import Any

import msgspec
import torch

from runtime.errors import BadInput, one_line
from runtime.files import MIB, read_bytes, write_atomically
from runtime.rig import Rig
from runtime.tables import Table, convert
from trainer.ppo import Ppo, PpoSettings

CHECKPOINT_FORMAT = 1
MAX_CHECKPOINT_BYTES = 1024 * MIB


class Job(Table, frozen=True):
    """What a run trains. It is fixed when the run begins."""

    rig: Rig
    task: str
    seed: int
    algorithm: str
    settings: PpoSettings
    adaptive: bool = False
    functions: str | None = None  # a digest of the user's Python files


class Progress(msgspec.Struct):
    steps: int = 0
    solved: bool = False
    history: list[dict[str, float]] = msgspec.field(default_factory=list)  # a row for each update
    widening: dict[str, int] = msgspec.field(default_factory=dict)  # as Adaptive keeps it


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self._path = path
        data = read_bytes(path, MAX_CHECKPOINT_BYTES)
        try:
            self._stored: dict[str, Any] = torch.load(io.BytesIO(data), weights_only=True)
            if (found := self._stored["format"]) != CHECKPOINT_FORMAT:
                raise BadInput(
                    f"{path} has format {found}, not {CHECKPOINT_FORMAT}; upgrade Poise."
                )
            self.job = convert(json.loads(self._stored["job"]), Job)
            self.progress = msgspec.json.decode(self._stored["progress"], type=Progress)
        except BadInput:
            raise
        except Exception as error:  # torch.load has no error of its own
            raise self._damaged(error) from error

    def restore(self, learner: Ppo) -> None:
        try:
            learner.load_state_dict(self._stored["weights"])
            learner.optimiser.load_state_dict(self._stored["optimiser"])
            learner.generator.set_state(self._stored["generator"])
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> BadInput:
        cause = one_line(error, 60)
        return BadInput(f"{self._path} is no checkpoint ({cause}); start a run in a new folder.")


def save_checkpoint(path: Path, job: Job, progress: Progress, learner: Ppo) -> None:
    stored = {
        "format": CHECKPOINT_FORMAT,
        "job": msgspec.json.encode(job).decode(),
        "progress": msgspec.json.encode(progress).decode(),
        "weights": learner.state_dict(),
        "optimiser": learner.optimiser.state_dict(),
        "generator": learner.generator.get_state(),
    }
    buffer = io.BytesIO()
    torch.save(stored, buffer)
    write_atomically(path, buffer.getvalue())
