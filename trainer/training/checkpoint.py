"""A run's checkpoint: arrays and plain data only, so that opening one executes nothing."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from runtime.config import convert
from runtime.util import MIB, BadInput, one_line, read_bytes
from runtime.util.files import cannot_write
from trainer.networks.layers import Arrays
from trainer.training.archive import load_arrays, save_arrays
from trainer.training.job import Job
from trainer.training.migration import from_format_1, from_torch

FORMAT = 3
MAX_CHECKPOINT_BYTES = 1024 * MIB


class Progress(msgspec.Struct):
    steps: int = 0
    solved: bool = False
    history: list[dict[str, float]] = msgspec.field(default_factory=list)  # the rows of the log
    adr_steps: dict[str, int] = msgspec.field(default_factory=dict, name="widening")
    best_return: float | None = None  # of the tests on Gymnasium
    test_due_steps: int = 0


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self._path, data = path, read_bytes(path, MAX_CHECKPOINT_BYTES)
        try:
            stored = load_arrays(data)
            if (found := stored["format"]) not in (1, 2, FORMAT):
                raise BadInput(f"{path} has format {found}, not {FORMAT}; upgrade Poise.")
            stored = from_format_1(stored) if found == 1 else stored
            self._stored: dict[str, Any] = stored if found == FORMAT else from_torch(stored)
            self.job = convert(json.loads(self._stored["job"]), Job)
            self.job.learning  # noqa: B018  (checks them)
            self.progress = msgspec.json.decode(self._stored["progress"], type=Progress)
        except BadInput:
            raise
        except Exception as error:  # zipfile, NumPy and torch have many
            raise self._damaged(error) from error

    @property
    def weights(self) -> Arrays:
        return self._stored.get("weights", {})

    def restore(self, load: Callable[[dict[str, Any]], None]) -> None:
        try:
            load(self._stored)
        except (LookupError, OverflowError, TypeError, ValueError) as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> BadInput:
        cause = one_line(error, 60)
        return BadInput(f"{self._path} is no checkpoint ({cause}); start a run in a new folder.")


def locked(out: Path) -> AbstractContextManager[object]:
    """Keeps other processes and threads out of a run's folder. Its holder may take it again."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        return FileLock(out.resolve() / ".lock", is_singleton=True).acquire(timeout=0)
    except Timeout as error:
        raise BadInput(
            f"Another sweep or training is using {out}; wait, or choose another folder."
        ) from error
    except OSError as error:
        raise cannot_write(out, error) from error


def save_checkpoint(path: Path, job: Job, progress: Progress, arrays: dict[str, Any]) -> None:
    job_json, progress_json = (msgspec.json.encode(part).decode() for part in (job, progress))
    save_arrays(path, {"format": FORMAT, "job": job_json, "progress": progress_json} | arrays)
