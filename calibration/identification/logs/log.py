"""What every kind of log is read into."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from runtime.util.arrays import Floats

GAP_SAMPLES = 6  # a longer pause ends a segment
MIN_SAMPLES = 10
MAX_SEGMENTS = 500  # each costs a fit as much as thousands of samples
MAX_LOG_S = 4 * 3600


@dataclass(frozen=True)
class Segment:
    """Motion without a pause. Times count from the log's first row."""

    time_s: Floats  # (samples,)
    positions: Floats  # (samples, joints)
    commands: Floats  # (milliseconds, motors): what was in force in each
    commands_from_s: float

    @property
    def seconds(self) -> float:
        return float(self.time_s[-1] - self.time_s[0])

    def between(self, from_s: float, to_s: float) -> "Segment":
        """Earlier commands are kept, as a delay makes them act later."""
        kept = (self.time_s >= from_s) & (self.time_s <= to_s)
        return replace(self, time_s=self.time_s[kept], positions=self.positions[kept])

    def command_indices(self, time_s: Floats) -> np.ndarray:
        ms = np.rint((time_s - self.commands_from_s) * 1000).astype(np.int64)
        return np.clip(ms, 0, len(self.commands) - 1)


@dataclass(frozen=True)
class Log:
    path: Path
    segments: list[Segment]
    units: dict[str, str]  # of each joint and motor that has a column; "" where none is stated
    own: bool = False  # one of Poise's recordings: in SI units and duty, with the model's signs
    glitches: int = 0  # commands left out
    link_delays_s: Floats = field(default_factory=lambda: np.zeros(0))  # as the board measured
    virtual: bool = False  # recorded on a virtual rig
    notes: list[str] = field(default_factory=list)  # on how it was read
    guesses: dict[str, str] = field(default_factory=dict)  # units that it was read with, by name


def period_s(segments: list[Segment]) -> float:
    return float(np.median(np.concatenate([np.diff(s.time_s) for s in segments])))


def unbroken(time_s: Floats, breaks: np.ndarray | bool = False) -> list[slice]:
    """The longest runs of samples between pauses. `breaks` marks further steps at which to cut."""
    if not len(steps_s := np.diff(time_s)):
        return []
    cuts = 1 + np.flatnonzero((steps_s > GAP_SAMPLES * np.median(steps_s)) | breaks)
    edges = np.array([0, *cuts, len(time_s)])
    lengths = np.diff(edges)
    longest = np.sort(np.argsort(-lengths, kind="stable")[:MAX_SEGMENTS])
    return [slice(edges[n], edges[n + 1]) for n in longest if lengths[n] >= MIN_SAMPLES]


def milliseconds(from_s: float, to_s: float) -> Floats:
    """The middle of each one."""
    return from_s + (np.arange(round(1000 * (to_s - from_s)) + 1) + 0.5) / 1000
