"""What a board needs to run with no host: its limits, how it homes, and when an episode ends."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from firmware_protocol.protocol.messages import (
    ConfigureGuards,
    ConfigureImu,
    ConfigureJoint,
    ConfigureMotor,
    ConfigureRange,
    ConfigureSensor,
    ConfigureServo,
    ConfigureStepper,
)

NO_MOTOR = 255


class Home(IntEnum):
    HERE = 0  # wherever it stands at the start
    SWITCH = 1
    STOP = 2
    GRAVITY = 3
    ABSOLUTE = 4  # where its count is zero


class Mechanics(NamedTuple):
    """Of one joint. Distances are in counts."""

    home: int
    motor: int  # or NO_MOTOR
    travel: int
    jog_gain: int  # 1/256 thousandths of duty that each count of progress takes off
    stopping: int  # a move to the centre ends this early
    hangs_at: int
    turn: int
    agreement: int  # between two estimates of a swing's centre
    flicker: int  # of its sensor, at rest


class SourceLimit(NamedTuple):
    """On the size of one of the policy's sources."""

    source: int
    most: int
    ticks: int  # in a row


@dataclass(frozen=True)
class StandaloneConfig:
    joints: tuple[ConfigureJoint, ...]
    motors: tuple[ConfigureMotor, ...]
    guards: tuple[ConfigureGuards, ...]
    sensors: tuple[ConfigureSensor, ...]
    steppers: tuple[ConfigureStepper, ...]
    imu: ConfigureImu | None
    ranges: tuple[ConfigureRange, ...]
    servos: tuple[ConfigureServo, ...]
    mechanics: tuple[Mechanics, ...]
    ends: tuple[SourceLimit, ...]
    upright: tuple[int, ...]  # the angle of each joint within which an episode may start
    max_resets: int
    autostart: bool

    @property
    def homing_moves(self) -> bool:
        """Whether any joint is moved, or watched, before an episode."""
        placed = (
            m.home == Home.ABSOLUTE or (m.home == Home.HERE and not m.travel)
            for m in self.mechanics
        )
        return not all(placed)

    @property
    def attended(self) -> bool:
        """Nothing moves until a person stands it up, which is as good as a press of a button."""
        return bool(self.imu and self.upright) and not self.homing_moves
