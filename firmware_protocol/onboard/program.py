"""A policy for one rig, in integers alone. The C's tables are written from this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from firmware_protocol.onboard.law import Law

MAX_ACTIVATION = 8191  # inputs and neurons run from 0 to this
WEIGHT_SHIFT = 12  # a weight of 1 is 4096
OUTPUT_ZERO = 4096  # the last layer's neuron for an action of 0
ACTION_SHIFT = 11  # an action of 1 is 2048
SINE_ONE = 1 << 14
GAIN_SHIFT = 16
GOAL_SPEED = 4096  # a goal's unit is such that, at its speed limit, it moves this far in a tick
GOAL_FAR = 1 << 18  # further than any goal needs to stop
LAG_SHIFT = 6  # from a speed goal's sum of errors to its source
ANGLE_PER_RAD = 65536 / math.tau
MAX_WIDTH = 255
# A step whose duties are wanted late enough is made in stages, between which the guards run.
STAGES, STAGE_MS = 4, 2
STAGED_DELAY_MS = (STAGES - 1) * STAGE_MS
GOAL_LAPSE_MS = 5000  # with no host, a goal of speed lasts this long unless it is sent again

# The host shares these with the board. Dead-band compensation sets in over this much of the action,
# so that zero stays zero and noise around it doesn't throw the duty from one edge to the other.
COMPENSATION_RAMP = 0.02
ONSET_GAIN = round(1 / COMPENSATION_RAMP)
# The liveness probe grows until the joint answers, so that it is no harder than need be.
PROBE_STILL_MS, PROBE_UNANSWERED_MS = 1000, 400
PROBE_ACTION_PER_MS, MAX_PROBE_ACTION = 0.003, 0.4
PROBE_RAMP_PER_MS = round(PROBE_ACTION_PER_MS * 2**ACTION_SHIFT)
PROBE_PEAK = round(MAX_PROBE_ACTION * 2**ACTION_SHIFT)

# Each tick gives these sources: for each joint, then for each goal, then for each motor.
JOINT_SOURCES = ("position", "angle", "sin", "cos", "speed")
GOAL_SOURCES = ("goal", "goal_speed", "goal_error")


class JointTerms(NamedTuple):
    turn_per_count: int  # in 1/2**32 turns, so that an angle wraps by itself
    coupled: int


class MotorTerms(NamedTuple):
    joint: int
    max_duty: int
    backwards_band: int
    forwards_band: int


class GoalTerms(NamedTuple):
    low: int
    high: int
    default: int
    most_counts: int  # beyond this, a joint's count would overflow the sum
    shift: int
    gains: tuple[int, ...]  # by joint: the sum of count times gain, shifted, is what follows it
    leash: int = 0  # of a goal of speed, which the joints' moves follow: the most that they may lag


class InputChannel(NamedTuple):
    """Scales a source to an input: ((source - low) * gain + bias) >> GAIN_SHIFT, saturating."""

    source: int
    low: int
    span: int
    gain: int
    bias: int


@dataclass(frozen=True)
class Program:
    fingerprint: int  # by which a host knows it
    period_ms: int
    delay_ms: int  # from a sample until its duties are applied; under one period
    joints: tuple[JointTerms, ...]
    motors: tuple[MotorTerms, ...]
    goals: tuple[GoalTerms, ...]
    goal_step: int  # the most that a goal's speed changes in a tick
    channels: tuple[InputChannel, ...]
    inputs: tuple[int, ...]  # each is age in ticks times the number of channels, plus its channel
    weights: Sequence[Sequence[Sequence[int]]]  # by layer, neuron and input
    biases: Sequence[Sequence[int]]
    repeat: int
    levels: tuple[tuple[int, ...], ...]  # each motor's actions; empty if they are continuous
    rest_level: int | None  # where stepping starts; None if levels are chosen directly
    law: Law | None = None  # a designed controller, in place of the layers

    @property
    def depth(self) -> int:
        return max(self.inputs) // len(self.channels) + 1

    @property
    def widths(self) -> list[int]:
        return [len(self.inputs), *map(len, self.biases)]


def check_network(
    inputs: int, weights: Sequence[Sequence[Sequence[int]]], biases: Sequence[Sequence[int]]
) -> None:
    """Raises ValueError unless the layers fit each other, and no input can make a sum overflow."""
    if not 0 < len(weights) == len(biases) <= MAX_WIDTH:
        raise ValueError("its layers do not fit each other")
    for rows, offsets in zip(weights, biases, strict=True):
        is_matrix = all(len(row) == inputs <= MAX_WIDTH for row in rows)
        if not (is_matrix and 0 < len(rows) == len(offsets) <= MAX_WIDTH):
            raise ValueError("its layers do not fit each other")
        for row, bias in zip(rows, offsets, strict=True):
            worst = abs(bias) + MAX_ACTIVATION * sum(map(abs, row))
            if worst >= 1 << 31 or max(map(abs, row)) >= 1 << 15:
                raise ValueError("its integers could overflow")
        inputs = len(rows)
