"""The figures by which control engineers judge a loop, from one episode of a recording."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from runtime.recording.cells import plain
from runtime.recording.reader import Recording
from runtime.recording.schema import PHASE, Layout
from runtime.rig import Rig, Task
from runtime.task.conditions import Conditions
from runtime.task.state import Measured, TaskState, by_name
from runtime.util.arrays import Flags, Floats
from trainer.evaluation.formatting import Row
from trainer.evaluation.stillness import rms_change, small

HELD_S = 2.0  # on target for so long, a swing-up is over; and at rest for so long, so is a step
SETTLED_SHARE = 0.1  # of a step
LEAST_STEP_SHARE = 0.02  # of a joint's reach, or in radians
MEANING = (
    "The swing-up ends when the rig first stays on target for 2 s. Settling time and overshoot are "
    "for the first step of a setpoint: until the error stays within 10% of the step, and the most "
    "by which the rig went past it. The rest are for the longest time at rest on target. Effort is "
    "the RMS duty, and smoothness is the RMS change of duty in 20 ms, so less is better for both."
)


@dataclass(frozen=True)
class Performance:
    """A figure is None if the episode does not show it."""

    success: bool | None  # as the task judges it
    swing_up_s: float | None
    settling_s: float | None
    overshoot: float | None  # as a share of the step
    rms_error: dict[str, float]  # for each joint with a zero, in its unit
    effort: float | None
    smoothness: float | None

    def cells(self, rig: Rig) -> Row:
        def shown(value: float | None, form: str) -> str:
            return "-" if value is None else format(value, form)

        joints = {
            name: joint for name, joint in rig.settings.joints.items() if joint.home != "none"
        }
        errors = {name: small(error, joints[name].unit) for name, error in self.rms_error.items()}
        return {
            "Swing-up (s)": shown(self.swing_up_s, ".2f"),
            "Settling (s)": shown(self.settling_s, ".2f"),
            "Overshoot": shown(self.overshoot, ".0%"),
            **{f"RMS error, {name}": errors.get(name, "-") for name in joints},
            "Effort": shown(self.effort, ".3f"),
            "Smoothness": shown(self.smoothness, ".3f"),
        }


def typical(episodes: Sequence[Performance]) -> Performance:
    """The median of each figure, over the episodes that show it."""

    def median(values: Iterator[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return _rounded(np.median(known)) if known else None

    names = dict.fromkeys(name for each in episodes for name in each.rms_error)
    keys = "swing_up_s", "settling_s", "overshoot", "effort", "smoothness"
    return Performance(
        success=all(each.success for each in episodes),
        rms_error={n: median(each.rms_error.get(n) for each in episodes) or 0.0 for n in names},
        **{key: median(getattr(each, key) for each in episodes) for key in keys},
    )


def performances(
    recorded: Recording, rig: Rig, task: Task | None = None, until_s: float = math.inf
) -> Iterator[Performance]:
    """Of each episode, as far as `until_s`. A report runs none of a task's Python functions."""
    task = task or _task_of(recorded, rig)
    if not task or not (terms := tuple(term for term in task.successes if not term.function)):
        return
    driven = recorded.is_driven()
    for word, first, end in recorded.spans(PHASE):
        rows = first + np.flatnonzero(driven[first:end])
        if word == "policy" and len(rows) > 2:
            rows = rows[recorded.time_s[rows] - recorded.time_s[rows[0]] < until_s]
            cut_short = end < len(recorded.ticks) or bool(recorded.faults().keys() & {end - 1})
            yield _Episode(recorded, rows, rig, replace(task, success=terms, end=None)).judged(
                cut_short
            )


def _task_of(recorded: Recording, rig: Rig) -> Task | None:
    """The default one, unless only another has the recording's goals."""
    tasks, goals = rig.settings.tasks, recorded.layout.goals.keys()
    ordered = sorted(tasks, key=lambda name: name != rig.settings.default_task)
    return next((tasks[n] for n in ordered if set(map(plain, tasks[n].goals)) <= goals), None)


class _Episode:
    def __init__(self, recorded: Recording, rows: np.ndarray, rig: Rig, task: Task) -> None:
        self._joints, self._task, self._period_s = rig.settings.joints, task, recorded.period_s
        self._time_s = time_s = recorded.time_s[rows] - recorded.time_s[rows[0]]
        layout = Layout.of_rig(rig.settings, {name: goal.unit for name, goal in task.goals.items()})
        groups = layout.positions, layout.duties, layout.goals
        positions, self._duties, goals = (recorded.stacked(group)[rows] for group in groups)
        self._positions = by_name(self._joints, positions)
        state = TaskState(
            time_s,
            Measured(None, self._positions),
            Measured(None, by_name(self._joints, np.gradient(positions, time_s, axis=0))),
            by_name(task.goals, goals),
            by_name(rig.settings.motors, self._duties),
        )
        self._terms_hold = Conditions(rig, task).on_target(state)
        # By the joints that follow each. `poise compare` names a setpoint of its own for its joint.
        self._setpoints = {
            g.joints: state.goals[n] for n, g in task.goals.items() if not g.of_speed
        }
        self._speed_goals = [state.goals[name] for name, g in task.goals.items() if g.of_speed]
        for name in self._joints:
            if heading := recorded.layout.goals.get(plain(name)):
                self._setpoints[name,] = recorded[heading][rows]

    def judged(self, cut_short: bool) -> Performance:
        task, time_s, on_target = self._task, self._time_s, np.asarray(self._terms_hold.all(axis=1))
        due = (time_s[:, None] >= [t.from_s for t in task.successes]) & (time_s <= task.episode_s)[
            :, None
        ]
        is_whole, held = (
            time_s[-1] >= task.episode_s - 2 * self._period_s,
            self._stretches(on_target),
        )
        success = bool(self._terms_hold[due].all() and is_whole)
        steady = np.ones(len(time_s), bool)
        for setpoint in (*self._setpoints.values(), *self._speed_goals):
            steady &= np.abs(np.diff(setpoint, prepend=setpoint[0])) < 1e-9
        rests = [
            rest[round(HELD_S / self._period_s) :] for rest in self._stretches(on_target & steady)
        ]
        rest = max(rests, key=len, default=np.arange(0))
        at_rest = len(rest) * self._period_s >= HELD_S / 4
        duties = self._duties[rest]
        settling_s, overshoot = self._step_response(self._stretches(steady))
        return Performance(
            success=success if is_whole or cut_short or not self._terms_hold[due].all() else None,
            swing_up_s=_rounded(time_s[held[0][0]]) if held else None,
            settling_s=settling_s,
            overshoot=overshoot,
            rms_error=self._rms_errors(rest) if at_rest else {},
            effort=_rounded(np.sqrt(np.nanmean(duties**2, axis=0)).max()) if at_rest else None,
            smoothness=_rounded(rms_change(duties, self._period_s)) if at_rest else None,
        )

    def _stretches(self, holds: Flags) -> list[np.ndarray]:
        """The rows of each in which it holds for long enough."""
        edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2)
        return [np.arange(*ends) for ends in edges if np.diff(ends) * self._period_s >= HELD_S]

    def _error(self, names: tuple[str, ...]) -> Floats:
        return np.mean([self._positions[name] for name in names], axis=0) - self._setpoints[names]

    def _rms_errors(self, rows: np.ndarray) -> dict[str, float]:
        errors = {
            name: position if joint.travel else (position + math.pi) % math.tau - math.pi
            for (name, joint), position in zip(
                self._joints.items(), self._positions.values(), strict=True
            )
            if joint.home != "none"
        }
        errors |= {name: self._error(names) for names in self._setpoints for name in names}
        return {name: _rounded(np.sqrt(np.nanmean(e[rows] ** 2))) for name, e in errors.items()}

    def _step_response(self, steady: list[np.ndarray]) -> tuple[float | None, float | None]:
        """For the first move from one steady setpoint to another."""
        for before, after in pairwise(steady):
            for names, setpoint in self._setpoints.items():
                joint, step = self._joints[names[0]], setpoint[after[0]] - setpoint[before[-1]]
                if abs(step) >= LEAST_STEP_SHARE * (joint.reach if joint.travel else 1.0):
                    rows = np.arange(before[-1], after[-1] + 1)
                    past = (self._error(names) + setpoint - setpoint[after[0]])[rows] / step
                    last = rows[np.abs(past) > SETTLED_SHARE].max(initial=rows[0])
                    took_s = _rounded(self._time_s[last] - self._time_s[rows[0]])
                    return took_s if last < rows[-1] else None, _rounded(max(np.nanmax(past), 0))
        return None, None


def _rounded(value: float | np.ndarray) -> float:
    return float(f"{value:.4g}")
