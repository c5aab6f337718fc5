"""A fine-tuning's folder. It holds all that the work rests on, so any crash can be resumed from.

policy.onnx              the best so far, with its checkpoint.pt and identified.json if it has them
finetune.json            which round that is from
rounds/N/                the starting policy, as round 0, and each candidate
recordings/N-WHAT.csv    each episode, written as it happens
"""

import hashlib
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from runtime.config import Config, checked, read_json
from runtime.policy.file import MAX_POLICY_BYTES, Policy
from runtime.recording.lines import MAX_LOG_BYTES
from runtime.recording.reader import Recording
from runtime.rig import Rig
from runtime.rig.identified import IDENTIFIED_FILE
from runtime.util import BadInput, read_bytes, write_atomically
from trainer.evaluation.episodes import GOOD_RATE
from trainer.finetuning.ab_test import LEAST_EPISODES
from trainer.finetuning.episodes import RecordedEpisode, episodes_in
from trainer.finetuning.scoring import EpisodeScore, scores_of, success_rate
from trainer.training.checkpoint import MAX_CHECKPOINT_BYTES

JOURNAL_FORMAT, JOURNAL_FILE = 1, "finetune.json"
PROMOTED = ("checkpoint.pt", IDENTIFIED_FILE, "policy.onnx")
MAX_RECORDINGS = 10_000
_NAME = re.compile(r"(\d{1,9})-(trial|explore|excite|carried)(?:-(\w+))?\.csv")


class FinetuneJournal(Config, frozen=True):
    format: int
    start: str | None  # a digest of the starting policy
    task: str
    algo: str | None
    rounds: int = 0  # that have made a candidate
    best: int | None = None  # a round
    candidate: int | None = None  # a round whose trial is still open
    favoured: bool = False  # the candidate has clearly won in the corrected simulator
    used: int = 0  # recordings, when the last candidate was made


@dataclass(frozen=True)
class RecordingFile:
    path: Path
    kind: str
    label: str | None  # a trial's round, or a carried recording's digest
    rig: Rig
    task: str

    @cached_property
    def recorded(self) -> Recording | None:
        """None if a crash left next to nothing in it."""
        is_empty = read_bytes(self.path, MAX_LOG_BYTES).count(b"\n") < 3
        return None if is_empty and self.kind != "carried" else Recording(self.path)

    @cached_property
    def episodes(self) -> list[RecordedEpisode]:
        return episodes_in(self.recorded, self.rig, self.task) if self.recorded else []

    @cached_property
    def rig_s(self) -> float:
        """Leaving out the waits for a person, and what was recorded elsewhere."""
        if not self.recorded or self.kind == "carried":
            return 0.0
        moving = ~self.recorded.in_phase("waiting", "idle")
        return float(np.diff(self.recorded.time_s) @ moving[1:])


class FinetuneFolder:
    def __init__(self, path: Path, rig: Rig, start: Path | None, task: str, algo: str | None):
        """`start` is a policy file."""
        self.path, self._rig = path, rig
        digest = _digest(read_bytes(start, MAX_POLICY_BYTES)) if start else None
        self.journal = FinetuneJournal(JOURNAL_FORMAT, digest, task, algo)
        self._policies: dict[int, Policy] = {}
        if (path / JOURNAL_FILE).exists():
            self._resume()
        elif any((path / name).exists() for name in (*PROMOTED, "rounds", "recordings")):
            raise BadInput(f"{path} holds something that is no fine-tuning; choose another --out.")
        else:
            self.update_journal()
        if start and self.journal.best is None:
            if start.name == "policy.onnx":
                _copy(start.with_name("checkpoint.pt"), self.round(0) / "checkpoint.pt")
            _copy(start, self.round(0) / "policy.onnx")
            self.update_journal(best=0)
        self._publish()
        named = (_NAME.fullmatch(each.name) for each in (path / "recordings").glob("*.csv"))
        matches = sorted(filter(None, named), key=lambda match: int(match[1]))
        self.recordings = [self._file(match[0]) for match in matches]
        self._serial = int(matches[-1][1]) if matches else 0
        self._recognised: dict[tuple[Path, int], list[RecordedEpisode]] = {}

    @property
    def rig_s(self) -> float:
        return sum(file.rig_s for file in self.recordings if file.path.exists())

    @property
    def unused(self) -> list[RecordingFile]:
        """The recordings since the last candidate was made."""
        return self.recordings[self.journal.used :]

    @property
    def best_scores(self) -> list[EpisodeScore]:
        return [] if self.journal.best is None else self.scores(self.journal.best)

    @property
    def is_best_good(self) -> bool:
        return success_rate(self.best_scores) >= GOOD_RATE

    @property
    def next_to_try(self) -> int:
        """The candidate and the best alternate, so that a motor that warms up favours neither."""
        rounds = [n for n in (self.journal.candidate, self.journal.best) if n is not None]
        is_new = len(self.scores(rounds[0])) < LEAST_EPISODES
        return rounds[0] if is_new else min(rounds, key=lambda n: len(self.scores(n)))

    def round(self, number: int) -> Path:
        return self.path / "rounds" / str(number)

    def new_round(self) -> Path:
        """Empty, as one that was interrupted is begun again."""
        shutil.rmtree(path := self.round(self.journal.rounds + 1), ignore_errors=True)
        return path

    def policy(self, number: int) -> Policy:
        if number not in self._policies:
            self._policies[number] = Policy(self.round(number) / "policy.onnx")
        return self._policies[number]

    def new_recording(self, what: str) -> RecordingFile:
        if len(self.recordings) >= MAX_RECORDINGS:
            raise BadInput(f"{self.path} holds {MAX_RECORDINGS:,} recordings; use a new --out.")
        self._serial += 1
        self.recordings.append(self._file(f"{self._serial:04}-{what}.csv"))
        return self.recordings[-1]

    def carry(self, path: Path) -> None:
        """Keeps a copy of a recording that was made elsewhere, unless it has one."""
        data = read_bytes(path, MAX_LOG_BYTES)
        if _digest(data) not in (file.label for file in self.recordings):
            write_atomically(self.new_recording(f"carried-{_digest(data)}").path, data)

    def scores(self, number: int) -> list[EpisodeScore]:
        """Of every episode in which this round's policy played with no noise."""
        return [each for file in self.recordings for each in scores_of(self._played(file, number))]

    def update_journal(self, **changes: object) -> None:
        best = self.journal.best
        self.journal = msgspec.structs.replace(self.journal, **changes)
        write_atomically(self.path / JOURNAL_FILE, msgspec.json.encode(self.journal) + b"\n")
        if self.journal.best != best:
            self._publish()

    def _played(self, file: RecordingFile, number: int) -> list[RecordedEpisode]:
        if file.kind != "carried":
            is_its = (file.kind, file.label) == ("trial", str(number)) and file.path.exists()
            return file.episodes if is_its else []
        if (key := (file.path, number)) not in self._recognised:
            policy = self.policy(number)
            self._recognised[key] = [e for e in file.episodes if e.was_played_by(policy)]
        return self._recognised[key]

    def _file(self, name: str) -> RecordingFile:
        match = _NAME.fullmatch(name)
        assert match
        path = self.path / "recordings" / name
        return RecordingFile(path, match[2], match[3], self._rig, self.journal.task)

    def _resume(self) -> None:
        path = self.path / JOURNAL_FILE
        stored = checked(path, read_json(path), FinetuneJournal, JOURNAL_FORMAT)
        for key, what in (("start", "policy"), ("task", "task"), ("algo", "--algo")):
            if getattr(stored, key) != getattr(self.journal, key):
                raise BadInput(f"{self.path} began with another {what}; use that, or a new --out.")
        self.journal = stored

    def _publish(self) -> None:
        if self.journal.best is not None:
            self.policy(self.journal.best)  # if that is damaged, the published one must stay
            for name in PROMOTED:
                _copy(self.round(self.journal.best) / name, self.path / name)


def _copy(source: Path, target: Path) -> None:
    if source.exists():
        write_atomically(target, read_bytes(source, MAX_CHECKPOINT_BYTES))
    else:
        target.unlink(missing_ok=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
