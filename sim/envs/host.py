"""The control loop's side of a batch of rigs: its own functions, compiled over all of them."""

import numpy as np
from numpy.typing import NDArray

from runtime.rig import Settings
from runtime.signals import floats
from runtime.signals.actions import (
    action_levels,
    are_actions,
    decode,
    no_action,
    rest_level,
    unrounded_duty,
)
from runtime.signals.observation import add_frame, frame_layout
from runtime.signals.probe import ProbedJoint, follow, is_dead, probed_joints, push_due
from runtime.signals.ramp import Ramp, advance, goal_weights, ramps_of
from runtime.signals.spec import PolicySpec
from runtime.util.arrays import Flags, Floats, Integers, Reals
from sim.compiling import Records, per_rig, records


class BatchHost:
    """Arrays have a row for each rig. Counts are taken from each joint's zero."""

    def __init__(self, spec: PolicySpec, settings: Settings, rigs: int, probed: bool) -> None:
        self._spec, self._rate_hz = spec, float(settings.board.rate_hz)
        self._period_ms, self._driven = settings.board.period_ms, np.array(settings.driven_indices)
        columns, depth, width = frame_layout(spec, settings)
        self._columns, self._frames = np.array(columns), np.zeros((rigs, depth * width))
        self._scales = np.array([j.counts_per_unit for j in settings.joints.values()], float)
        self._weights = goal_weights(spec.task, settings).T.copy()
        self._ramps = records(Ramp, ramps_of(spec.task, settings), rigs)
        self._probes = records(ProbedJoint, probed_joints(settings), rigs)
        self._probes["is_probed"] &= probed
        self._table, self._choices = action_levels(spec), spec.choices
        self._maps = np.array([(each.max_duty, *each.dead_band_duty) for each in spec.outputs])
        self._levels = np.zeros((rigs, len(spec.outputs)), np.int64)
        self._unseen_ticks = np.zeros(rigs, np.int64)
        self._answered = np.zeros(self._levels.shape)  # the actions for the last state that came
        self.actions = np.zeros(self._levels.shape)  # which stand until the policy's next step
        self.wanted: Floats = self._ramps["wanted"]  # by goal: its setpoint
        self.goals: Floats = self._ramps["position"]  # and its ramp towards that
        self.seen = np.ones(rigs, bool)  # whether the last state reached the host

    def reset(self, rows: Flags, counts: Integers) -> None:
        self.actions[rows], self._levels[rows] = 0.0, rest_level(self._spec)
        self._unseen_ticks[rows], self.seen[rows] = 0, True
        self._receive(rows, counts, counts, 0)

    def choose(self, given: Floats, rows: Flags) -> None:
        """Takes what a network gives. Raises ValueError if it is no action."""
        if given.shape != self.actions.shape:  # compiled code checks no bounds
            raise ValueError("an action is not one number for each motor")
        state = self.actions, self._levels, self._table, self._spec.task.stepped, self._choices
        if not _choose(*state, np.ascontiguousarray(given, float), rows):
            raise no_action(self._choices)

    def commands(self) -> Integers:
        """In thousandths of duty."""
        commands = np.empty(self._levels.shape, np.int64)
        state = self.actions, self._answered, self.seen, self._probes, self._driven, self._maps
        _command(commands, *state)
        return commands

    def tick(self, seen: Flags, counts: Integers, probed_counts: Integers) -> Flags:
        """Takes a tick's state where it is `seen`. Gives where a probe has found a dead encoder."""
        self.seen = seen
        return self._receive(seen, counts, probed_counts, 1)

    def observe(self) -> NDArray[np.float32]:
        """After a lost state it is the last one again."""
        return self._frames.take(self._columns, axis=1).astype(np.float32)

    def _receive(self, rows: Flags, counts: Integers, probed: Integers, ticks: int) -> Flags:
        dead = np.zeros(len(rows), bool)
        observer = self._frames, self._ramps, self._weights, self._scales, self._rate_hz
        rest = self._answered, self._probes, self._period_ms, self._unseen_ticks
        _receive(dead, *observer, *rest, rows, counts, probed, ticks)
        return dead


@per_rig
def _choose(
    actions: Floats,
    levels: Integers,
    table: Reals,
    stepped: bool,
    choices: int,
    given: Floats,
    rows: Flags,
) -> bool:
    for r in range(len(rows)):
        if not are_actions(given[r], choices):
            return False
        if rows[r]:
            decode(actions[r], levels[r], table, stepped, given[r])
    return True


@per_rig
def _command(
    commands: Integers,
    actions: Floats,
    answered: Floats,
    seen: Flags,
    probes: Records,
    driven: Integers,
    maps: Floats,
) -> None:
    for r in range(len(commands)):
        for m, j in enumerate(driven):
            action = push_due(probes[r], j) or actions[r, m]
            duty = unrounded_duty(floats, action, maps[m, 0], maps[m, 1], maps[m, 2])
            commands[r, m] = round(duty)
            if seen[r]:
                answered[r, m] = action


@per_rig
def _receive(
    dead: Flags,
    frames: Floats,
    ramps: Records,
    weights: Reals,
    scales: Reals,
    rate_hz: float,
    answered: Floats,
    probes: Records,
    period_ms: int,
    unseen_ticks: Integers,
    rows: Flags,
    counts: Integers,
    probed_counts: Integers,
    ticks: int,
) -> None:
    for r in range(len(rows)):
        if ticks:
            unseen_ticks[r] += ticks
            for ramp in ramps[r]:
                advance(ramp)
        if rows[r]:
            since, unseen_ticks[r] = unseen_ticks[r], 0
            add_frame(frames[r], ramps[r], weights, scales, rate_hz, counts[r], since, answered[r])
            follow(probes[r], probed_counts[r], since * period_ms)
        for joint in probes[r]:
            dead[r] |= is_dead(joint)
