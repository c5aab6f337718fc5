"""A run's checkpoint: tensors and plain data only, so that opening one executes nothing."""

import io
import json
import zipfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec
import torch
from filelock import FileLock, Timeout

from runtime.config import convert
from runtime.util import MIB, BadInput, one_line, read_bytes, write_atomically
from runtime.util.files import cannot_write
from trainer.training.job import Job

FORMAT = 2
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
            stored = load_tensors(data)
            if (found := stored["format"]) not in (1, FORMAT):
                raise BadInput(f"{path} has format {found}, not {FORMAT}; upgrade Poise.")
            self._stored: dict[str, Any] = _from_format_1(stored) if found == 1 else stored
            self.job = convert(json.loads(self._stored["job"]), Job)
            self.job.learning  # noqa: B018  (checks them)
            self.progress = msgspec.json.decode(self._stored["progress"], type=Progress)
        except BadInput:
            raise
        except Exception as error:  # torch.load has no error of its own
            raise self._damaged(error) from error

    @property
    def weights(self) -> dict[str, torch.Tensor]:
        return self._stored.get("weights", {})

    def restore(self, load: Callable[[dict[str, Any]], None]) -> None:
        try:
            load(self._stored)
        except (LookupError, RuntimeError, TypeError, ValueError) as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> BadInput:
        cause = one_line(error, 60)
        return BadInput(f"{self._path} is no checkpoint ({cause}); start a run in a new folder.")


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """That knew only PPO, on one rig."""
    old = json.loads(stored["job"])
    names = {"rigs": "envs", "rollout_ticks": "rollout_steps"}
    settings = {names.get(key, key): value for key, value in old["settings"].items()}
    job = {
        "options": {key: old[key] for key in ("task", "seed", "adaptive") if key in old},
        "settings": settings | {"scale_by": "rewards"},
        "rigs": [old["rig"]],
        "functions": [old.get("functions")],
    }
    return stored | {"job": json.dumps(job), "optimisers": [stored["optimiser"]]}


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


def save_checkpoint(path: Path, job: Job, progress: Progress, tensors: dict[str, Any]) -> None:
    job_json, progress_json = (msgspec.json.encode(part).decode() for part in (job, progress))
    save_tensors(path, {"format": FORMAT, "job": job_json, "progress": progress_json} | tensors)


def load_tensors(data: bytes) -> Any:
    """torch.load ignores the archive's checksums, and would take damaged bytes for weights."""
    if damaged := zipfile.ZipFile(io.BytesIO(data)).testzip():
        raise ValueError(f"{damaged} in it is damaged")
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


def save_tensors(path: Path, stored: dict[str, Any]) -> None:
    torch.save(stored, buffer := io.BytesIO())
    write_atomically(path, buffer.getvalue())
