"""What a board needs to run with no host: its limits, how it homes, and when an episode ends."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from firmware_protocol.protocol.messages import (
    ConfigureGuards,
    ConfigureJoint,
    ConfigureMotor,
    ConfigureSensor,
    ConfigureStepper,
)

NO_MOTOR = 255


class Home(IntEnum):
    HERE = 0  # wherever it stands at the start
    SWITCH = 1
    STOP = 2
    GRAVITY = 3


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
    mechanics: tuple[Mechanics, ...]
    ends: tuple[SourceLimit, ...]
    upright: tuple[int, ...]  # the angle of each joint within which an episode may start
    max_resets: int
    autostart: bool
