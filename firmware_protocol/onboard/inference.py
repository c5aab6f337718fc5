"""Exactly the integers that sketch/policy/policy.c computes, for a batch of rigs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_protocol.onboard import program as units
from firmware_protocol.onboard.law import DUTY_SHIFT, HALF_TURN, LARGEST, IntegerLaw
from firmware_protocol.onboard.program import GOAL_SPEED, MAX_ACTIVATION, SINE_ONE, Program
from firmware_protocol.protocol.integers import wrap

Integers = NDArray[np.int64]

ACTION_ONE = 1 << units.ACTION_SHIFT
# One turn and a step, raised so that none is negative.
SINES = np.rint(SINE_ONE * (1 + np.sin(np.arange(257) * np.pi / 128))).astype(np.int64)


class IntegerPolicy:
    """One episode. Arrays have a row for each rig."""

    def __init__(self, program: Program, rigs: int = 1) -> None:
        self._program, self._repeat_tick = program, 0
        self._turn_per_count, self._coupled = np.array(program.joints, np.int64).T
        self._channels = np.array(program.channels, np.int64).T
        self._layers = [
            (np.array(rows, np.int64).T, np.array(biases, np.int64))
            for rows, biases in zip(program.weights, program.biases, strict=True)
        ]
        self._law = program.law and IntegerLaw(program.law, rigs, _sine)
        self._goals = [_Goal(program, g, rigs) for g in range(len(program.goals))]
        self._counts: Integers | None = None
        self._history = np.zeros((rigs, program.depth, len(program.channels)), np.int64)
        self._still_ms = np.zeros((rigs, len(program.joints)), np.int64)
        self._chosen, self._actions = np.zeros((2, rigs, len(program.motors)), np.int64)
        self._levels = np.full(self._chosen.shape, program.rest_level or 0)

    @property
    def unanswered(self) -> NDArray[np.bool_]:
        """For each joint, whether the liveness probe has shown that its encoder is dead."""
        return self._still_ms >= units.PROBE_STILL_MS + units.PROBE_UNANSWERED_MS

    def step(self, counts: ArrayLike, wanted: ArrayLike) -> Integers:
        """From each joint's count, taken from its zero, and each goal's place, to the duties."""
        program, counts, first = self._program, np.array(counts, np.int64), self._counts is None
        moves = wrap(counts - (counts if self._counts is None else self._counts), 32)
        self._counts = counts
        angles = (counts * self._turn_per_count >> 16) & 0xFFFF
        cosines = _sine(angles + 0x4000) * (self._turn_per_count > 0)  # a slider has none
        of_joints = [counts, wrap(angles, 16), _sine(angles), cosines, moves]
        sources = [np.stack(of_joints, axis=2).reshape(len(counts), -1)]
        for goal, place in zip(self._goals, np.array(wanted, np.int64).T, strict=True):
            sources.append(goal.step(counts, moves, place, first))
        self._remember(np.concatenate([*sources, self._actions], axis=1), first)

        if self._repeat_tick == 0:
            self._decide()
        self._repeat_tick = (self._repeat_tick + 1) % program.repeat
        still = (moves == 0) & (self._coupled > 0) & (not first)
        longest_ms = units.PROBE_STILL_MS + units.PROBE_UNANSWERED_MS
        self._still_ms = np.minimum(self._still_ms + program.period_ms, longest_ms) * still
        overdue_ms = self._still_ms.max(axis=1, keepdims=True) - units.PROBE_STILL_MS
        inwards = np.where(counts[:, [motor.joint for motor in program.motors]] > 0, -1, 1)
        probes = inwards * np.minimum(overdue_ms * units.PROBE_RAMP_PER_MS, units.PROBE_PEAK)
        self._actions = np.where(overdue_ms > 0, probes, self._chosen)
        return self._duties()

    def _duties(self) -> Integers:
        return np.column_stack([*map(duty_of, self._actions.T, self._program.motors)])

    def _remember(self, sources: Integers, first: bool) -> None:
        source, low, span, gain, bias = self._channels
        scaled = np.clip(sources[:, source] - low, 0, span) * gain + bias
        self._history[:, 1:] = self._history[:, :-1]
        newest = np.minimum(np.maximum(scaled, 0) >> units.GAIN_SHIFT, MAX_ACTIVATION)
        self._history[:, : None if first else 1] = newest[:, None]

    def _decide(self) -> None:
        program = self._program
        neurons = self._history.reshape(len(self._history), -1)[:, program.inputs]
        if self._law:
            duties = self._law.step(neurons - HALF_TURN, self._duties() << DUTY_SHIFT)
            self._chosen = np.column_stack([*map(_action_for, duties.T, program.motors)])
            return
        for weights, biases in self._layers:
            neurons = np.clip((neurons @ weights + biases) >> units.WEIGHT_SHIFT, 0, MAX_ACTIVATION)
        if not program.levels:
            self._chosen = np.clip(neurons - units.OUTPUT_ZERO, -ACTION_ONE, ACTION_ONE)
            return
        table = np.array(program.levels).T
        levels = neurons.reshape(*self._chosen.shape, -1).argmax(2)
        if program.rest_level is not None:
            levels = np.clip(self._levels + levels - 1, 0, len(table) - 1)
        self._levels, self._chosen = levels, np.take_along_axis(table, levels, axis=0)


def duty_of(actions: Integers, motor: units.MotorTerms) -> Integers:
    band, size = np.where(actions < 0, motor.backwards_band, motor.forwards_band), np.abs(actions)
    scaled = band * np.minimum(size * units.ONSET_GAIN, ACTION_ONE) + (motor.max_duty - band) * size
    return np.sign(actions) * ((scaled + ACTION_ONE // 2) >> units.ACTION_SHIFT)


def _action_for(duties: Integers, motor: units.MotorTerms) -> Integers:
    """That which `duty_of` turns into these, which have DUTY_SHIFT."""
    band = np.where(duties < 0, motor.backwards_band, motor.forwards_band)
    span, size = (
        motor.max_duty - band,
        np.minimum(np.abs(duties), LARGEST) * (ACTION_ONE >> DUTY_SHIFT),
    )
    beyond = size - band * ACTION_ONE
    is_beyond = beyond * units.ONSET_GAIN > span * ACTION_ONE
    slope = np.where(is_beyond, span, span + band * units.ONSET_GAIN)
    actions = (np.where(is_beyond, beyond, size) + slope // 2) // slope
    return np.sign(duties) * np.minimum(actions, ACTION_ONE)


def _sine(angles: Integers) -> Integers:
    step, part = (angles >> 8) & 0xFF, angles & 0xFF
    return ((SINES[step] * (256 - part) + SINES[step + 1] * part) >> 8) - SINE_ONE


class _Goal:
    """Follows where it is wanted, within its limits of speed and acceleration."""

    def __init__(self, program: Program, index: int, rigs: int) -> None:
        self._terms, self._most_change = program.goals[index], program.goal_step
        self._place = self._speed = self._wanted = self._pace = np.zeros(rigs, np.int64)
        self._lag = self._place

    def step(self, counts: Integers, moves: Integers, wanted: Integers, first: bool) -> Integers:
        terms = self._terms
        counts = moves if terms.leash else counts
        total = np.clip(counts, -terms.most_counts, terms.most_counts) @ np.array(terms.gains)
        follower = np.sign(total) * (np.abs(total) >> terms.shift)
        wanted = np.clip(wanted, terms.low, terms.high)
        if first:
            self._place, self._wanted = follower, wanted
        else:
            best = self._pace + self._speed_to(self._wanted)
            best = np.clip(best, self._speed_to(terms.low), self._speed_to(terms.high))
            change = np.clip(best - self._speed, -self._most_change, self._most_change)
            self._speed = self._speed + change
            self._place = self._place + self._speed
        pace, self._wanted = wanted - self._wanted, wanted
        self._pace = pace * (np.abs(pace) <= GOAL_SPEED)
        error = self._place - follower
        if terms.leash:
            self._lag = np.clip(self._lag + error, -terms.leash, terms.leash)
            error = np.sign(self._lag) * (np.abs(self._lag) >> units.LAG_SHIFT)
        return np.column_stack([self._place, self._speed, error])

    def _speed_to(self, place: Integers | int) -> Integers:
        gap, half = place - self._place, self._most_change // 2
        way = np.minimum(np.abs(gap), units.GOAL_FAR)
        safe = np.sqrt(half * half + 2 * self._most_change * way).astype(np.int64) - half
        return np.sign(gap) * np.minimum(np.minimum(way, safe), GOAL_SPEED)
