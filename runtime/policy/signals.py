"""From encoder counts to observation, and from action to duty.

Training and the control loop both call these classes, so that neither can differ from the other.
They keep explicit state, take a leading batch axis and read no clock.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from firmware_protocol.integers import FULL_DUTY
from runtime.rig.schema import Settings
from runtime.rig.values import DeadBand, Duty, Name
from runtime.tables import Table

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Dead-band compensation sets in over this much of the action, so that zero stays zero and noise
# around it doesn't throw the duty from one edge of the band to the other.
COMPENSATION_RAMP = 0.02


class Feature(Table, frozen=True):
    kind: Literal["position", "sin", "cos", "speed", "action"]
    source: Name  # a joint; a motor for "action"
    unit: str
    ticks_ago: Annotated[int, Meta(ge=0, le=64)] = 0  # for "action"


class Output(Table, frozen=True):
    motor: Name
    max_duty: Duty
    dead_band_duty: tuple[DeadBand, DeadBand]  # backwards, forwards


def features_of(settings: Settings) -> tuple[Feature, ...]:
    features = []
    for name, joint in settings.joints.items():
        if joint.travel:
            features.append(Feature("position", name, joint.unit))
        elif joint.home != "none":  # a wheel's angle means nothing
            features += [Feature("sin", name, "1"), Feature("cos", name, "1")]
        features.append(Feature("speed", name, f"{joint.unit}/s"))
    # Recent actions are still on their way to the motor, so the joints don't show them yet.
    features += [Feature("action", name, "1", ago) for name in settings.motors for ago in (1, 2)]
    return tuple(features)


def outputs_of(settings: Settings) -> tuple[Output, ...]:
    return tuple(Output(name, m.max_duty, m.dead_bands) for name, m in settings.motors.items())


class Observer:
    """Counts are taken from each joint's zero and have the shape (rigs, joints)."""

    def __init__(self, features: Sequence[Feature], settings: Settings, rigs: int = 1) -> None:
        joints, motors = list(settings.joints), list(settings.motors)
        depth = max(1, *(feature.ticks_ago for feature in features))
        self._counts_per_unit = np.array([j.counts_per_unit for j in settings.joints.values()])
        self._rate_hz = settings.board.rate_hz
        self._positions = np.zeros((rigs, len(joints)))
        self._actions = np.zeros((rigs, depth, len(motors)))

        def column(feature: Feature) -> int:
            """Its place in the row of every possible feature that `observe` lays out."""
            if feature.kind == "action":
                back = (feature.ticks_ago - 1) * len(motors)
                return 4 * len(joints) + back + motors.index(feature.source)
            block = ("position", "sin", "cos", "speed").index(feature.kind)
            return block * len(joints) + joints.index(feature.source)

        self._columns = np.array([column(feature) for feature in features])
        self._speeds = np.zeros_like(self._positions)

    def reset(self, counts: Integers, rows: Flags | slice = slice(None)) -> None:
        self._positions[rows] = counts[rows] / self._counts_per_unit
        self._speeds[rows] = 0.0
        self._actions[rows] = 0.0

    def update(
        self,
        counts: Integers,
        ticks: Integers,
        actions: Floats,
        rows: Flags | slice = slice(None),
    ) -> None:
        """Takes counts sampled `ticks` after the last, and the actions that answered the last."""
        positions = counts[rows] / self._counts_per_unit
        per_s = self._rate_hz / ticks[rows, None]
        self._speeds[rows] = (positions - self._positions[rows]) * per_s
        self._positions[rows] = positions
        self._actions[rows, 1:] = self._actions[rows, :-1]
        self._actions[rows, 0] = np.clip(actions[rows], -1.0, 1.0)

    def observe(self) -> NDArray[np.float32]:
        q, actions = self._positions, self._actions.reshape(len(self._actions), -1)
        everything = np.concatenate([q, np.sin(q), np.cos(q), self._speeds, actions], axis=1)
        return everything.take(self._columns, axis=1).astype(np.float32)


class ActionMap:
    """Actions, (rigs, outputs) between -1 and 1, to thousandths of duty."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self._max_duty = np.array([output.max_duty for output in outputs])
        self._backwards, self._forwards = np.array([output.dead_band_duty for output in outputs]).T

    def __call__(self, actions: Floats) -> Integers:
        if not np.isfinite(actions).all():  # clipping would let NaN through, or make it full power
            raise ValueError("an action is not a finite number")
        actions = np.clip(actions, -1.0, 1.0)
        band = np.where(actions < 0, self._backwards, self._forwards)
        onset = np.clip(actions / COMPENSATION_RAMP, -1.0, 1.0)
        duties: Floats = band * onset + (self._max_duty - band) * actions
        return np.rint(duties * FULL_DUTY).astype(np.int64)
