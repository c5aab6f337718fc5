"""How a recorded episode went, by measured signals and the same rewards as in training."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from firmware_protocol.protocol.messages import Status
from runtime.recording.cells import plain
from runtime.recording.reader import Recording, Span
from runtime.recording.schema import FAULT, Layout
from runtime.rig import Rig
from runtime.task.state import Measured, TaskState, by_name
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats
from sim.envs.rewards import TaskRules

OWN_FAULTS = ("travel", "speed", "overload")  # the policy's doing; any other voids its episode


class EpisodeScore(NamedTuple):
    succeeded: bool
    total_reward: float


def success_rate(scores: Sequence[EpisodeScore]) -> float:
    """0 if there are none."""
    return sum(score.succeeded for score in scores) / max(len(scores), 1)


class ScoredEpisode:
    """Arrays have a row for each state that the host acted on, and one for where that led."""

    def __init__(self, recorded: Recording, span: Span, rig: Rig, task: str) -> None:
        self._recorded, self._settings = recorded, rig.settings
        self._rules = TaskRules(rig, rig.task(task), 1)
        layout = Layout.of_rig(rig.settings, {n: g.unit for n, g in rig.task(task).goals.items()})
        groups = layout.commands, layout.positions, layout.goals
        if missing := [h for g in groups for h in g.values() if plain(h) not in recorded.columns]:
            raise BadInput(f"{recorded.path} has no column {missing[0]}; is it of this task?")
        self._rows = rows = _until_it_ended(recorded, span)
        commands, positions, goals = (recorded.stacked(group, rows) for group in groups)
        if len(goals) > 1 and not np.isfinite(goals[-1]).all():
            goals[-1] = goals[-2]  # the host had stopped before it wrote them
        answered = np.isfinite(np.hstack([commands, goals])[:-1]).all(axis=1)
        self._kept = kept = np.append(answered, True) & np.isfinite(positions).all(axis=1)
        self._ticks = (recorded.ticks[rows] - recorded.ticks[rows.start]).astype(int)[kept]
        self._commands, self._goals = np.nan_to_num(commands[kept]), np.nan_to_num(goals[kept])
        # Back to whole counts, as a rounded number could fall on the other side of a limit.
        scales = [joint.counts_per_unit for joint in rig.settings.joints.values()]
        self._counts = np.rint(positions[kept] * scales).astype(np.int64)
        self._positions = self._counts / scales

        is_final = not recorded.in_phase("policy")[rows.stop :].any()
        is_whole = (self._ticks >= self._rules.ticks).any()
        faults, frozen = np.isin(recorded[FAULT], OWN_FAULTS), recorded[FAULT] == "frozen_encoder"
        faults |= frozen & ~frozen[-1]  # it was cleared, so the encoder was found to work
        self._failed = bool(faults[rows][-1] or (is_final and faults[-1] and not is_whole))
        # A board that has stopped for another reason no longer did as it was told.
        self._cut_off = not recorded.has_status(Status.ARMED)[rows][-1] and not self._failed

    def __len__(self) -> int:
        return max(len(self._ticks) - 1, 0)

    @cached_property
    def score(self) -> EpisodeScore | None:
        """Over the task's own length. None if it was cut short through no fault of the policy."""
        rewards, on_target, failed = self._judged
        ticks, weights = self._ticks[1:], np.diff(self._ticks)  # a lost tick earns as the next does
        if failed:
            weights[-1] = 1
        elif ticks[-1] - self._cut_off < self._rules.ticks:
            return None
        due = ticks <= self._rules.ticks
        strayed = ((ticks[:, None] >= self._rules.from_ticks) & ~on_target)[due].any()
        total = np.nansum((rewards * weights)[due])
        return EpisodeScore(not (strayed or (failed and due[-1])), float(total))

    @cached_property
    def _judged(self) -> tuple[Floats, Flags, bool]:
        """The reward and the success terms after each tick, and whether the last one failed."""
        rules, settings, rate_hz = self._rules, self._settings, self._settings.board.rate_hz
        speeds = np.diff(self._positions, axis=0) / (np.diff(self._ticks)[:, None] / rate_hz)

        state = TaskState(
            self._ticks[1:] / rate_hz,
            Measured(None, by_name(settings.joints, self._positions[1:])),
            Measured(None, by_name(settings.joints, speeds)),
            by_name(rules.task.goals, self._goals[1:]),
            by_name(settings.motors, self._commands[:-1]),
        )
        changes = np.diff(self._commands[:-1], axis=0, prepend=0)
        rewards, on_target, terminations = rules.judge(state, changes)
        if failed := self._failed or bool(terminations[-1]):
            rewards[-1] = rules.failure_reward
        return rewards, on_target, failed


def scores_of(episodes: Iterable[ScoredEpisode]) -> list[EpisodeScore]:
    return [episode.score for episode in episodes if episode.score]


def _until_it_ended(recorded: Recording, span: Span) -> slice:
    """To the board's first fault, or else to the state after the host's last answer."""
    rows, layout = slice(span.first, span.end), recorded.layout
    faulted = np.flatnonzero(recorded.has_status(Status.FAULT)[rows])
    answered = np.flatnonzero(np.isfinite(recorded[layout.commands[layout.motors[0]]][rows]))
    count = faulted[0] + 1 if len(faulted) else answered.max(initial=-1) + 2
    return slice(span.first, min(span.first + count, span.end))
