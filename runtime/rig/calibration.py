"""The contents of calibration.json, and how they lie over rig.toml."""

import math
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from runtime.config import Config, ConfigError, convert
from runtime.config.values import DeadBand, Duty, Name, Positive
from runtime.devices.absolute import Bend
from runtime.devices.distance import Lag, Noise, Readings
from runtime.devices.imu import Axis, Balance, Bias, Gain
from runtime.devices.servo import Pulse, PulsePerRad
from runtime.devices.stepper import Acceleration, Speed, StepsPerM, StepsPerTurn
from runtime.rig.board_setup import stop_time_s
from runtime.rig.schema.settings import Settings

CALIBRATION_FORMAT = 2
CALIBRATION_FILE = "calibration.json"


class MeasuredEncoder(Config, frozen=True):
    counts_per_m: Positive | None = None
    counts_per_turn: Positive | None = None
    reversed: bool | None = None
    bend_counts: Bend | UnsetType = UNSET
    # Of an IMU
    forward: Axis | UnsetType = UNSET
    up: Axis | UnsetType = UNSET
    gyro_bias_rad_s: tuple[Bias, Bias, Bias] | UnsetType = UNSET
    balance_rad: Balance | UnsetType = UNSET
    wobble_gain: Gain | UnsetType = UNSET
    # Of a distance sensor
    readings: Readings | UnsetType = UNSET
    noise_m: Noise | UnsetType = UNSET
    lag_s: Lag | UnsetType = UNSET

    @property
    def is_known(self) -> bool:
        scaled = self.counts_per_m or self.counts_per_turn
        return bool(self.forward or self.readings or (scaled and self.reversed is not None))


class MeasuredSteps(Config, frozen=True):
    steps_per_m: StepsPerM | None = None
    steps_per_turn: StepsPerTurn | None = None


class MeasuredPulses(Config, frozen=True):
    level_us: Pulse | None = None
    us_per_rad: PulsePerRad | None = None


class MeasuredJoint(Config, frozen=True):
    encoder: MeasuredEncoder = MeasuredEncoder()
    stop_time_s: Annotated[float, Meta(ge=0, le=1)] | None = None
    reverse_brake_m_s: Positive | None = None
    reverse_brake_rad_s: Positive | None = None
    upright_error_rad: Annotated[float, Meta(ge=-0.1, le=0.1)] | None = None  # of hangs_at_rad
    max_speed_rad_s: Speed | UnsetType = UNSET


class MeasuredMotor(Config, frozen=True):
    reversed: bool | None = None
    dead_band_duty: DeadBand | tuple[DeadBand, DeadBand] | None = None
    breakaway_duty: Duty | None = None
    stepper: MeasuredSteps | UnsetType = UNSET
    servo: MeasuredPulses | UnsetType = UNSET
    free_speed_rad_s: Positive | UnsetType = UNSET
    max_speed_m_s: Speed | UnsetType = UNSET
    max_speed_rad_s: Speed | UnsetType = UNSET
    max_acceleration_m_s2: Acceleration | UnsetType = UNSET
    max_acceleration_rad_s2: Acceleration | UnsetType = UNSET


class Calibration(Config, frozen=True):
    """`joints` and `motors` hold the keys of rig.toml that a measurement may replace."""

    format: int
    joints: dict[Name, MeasuredJoint] = field(default_factory=dict)
    motors: dict[Name, MeasuredMotor] = field(default_factory=dict)
    steps: dict[Name, Any] = field(default_factory=dict)  # what each found, for people to read
    virtual: bool = False  # whether it was measured on a virtual rig
    parts: dict[Name, Name] = field(default_factory=dict)  # what `parts_of` gave

    def plus(self, changes: dict[str, Any]) -> "Calibration":
        return convert(_overlaid(msgspec.to_builtins(self), changes), Calibration)

    def covers(self, settings: Settings) -> bool:
        """Whether every direction and scale has been measured, on a board that is proved."""
        proof, fqbn = self.steps.get("board"), settings.board.fqbn
        if fqbn and not (isinstance(proof, dict) and proof.get("fqbn") == fqbn):
            return False
        sensed = [
            name
            for name, joint in settings.joints.items()
            if joint.is_pitch or not (joint.steps or joint.duty or joint.mpu6050)
        ]
        encoders = [self.joints.get(name, MeasuredJoint()).encoder for name in sensed]
        motors = [self.motors.get(name, MeasuredMotor()) for name in settings.motors]
        return all(each.is_known for each in encoders) and None not in [m.reversed for m in motors]

    def over(self, settings: Settings) -> Settings:
        """Raises ConfigError unless the two go together. It loosens none of the user's limits."""
        unknown = self.joints.keys() - settings.joints.keys()
        if unknown := unknown | (self.motors.keys() - settings.motors.keys()):
            raise ConfigError("", f"it names {unknown.pop()!r}, which rig.toml lacks")
        measured = msgspec.to_builtins({"joints": self.joints, "motors": self.motors})
        for name, joint in measured["joints"].items():
            if (joint["stop_time_s"] or 0) <= stop_time_s(settings, name):
                joint["stop_time_s"] = None
            if not settings.joints[name].reverse_brake:  # only the user can allow it
                joint["reverse_brake_m_s"] = joint["reverse_brake_rad_s"] = None
            if "max_speed_rad_s" in joint:
                joint["max_speed_rad_s"] = min(
                    joint["max_speed_rad_s"], settings.joints[name].max_speed
                )
            error_rad = joint.pop("upright_error_rad") or 0.0
            joint["hangs_at_rad"] = settings.joints[name].hangs_at_rad - error_rad
            joint[settings.joints[name].sensor.KEY] = joint.pop("encoder")  # of any sensor
        for name, motor in measured["motors"].items():
            if settings.motors[name].breakaway_duty:
                motor["breakaway_duty"] = None
            for key in [key for key in motor if key.startswith("max_")]:
                motor[key] = min(motor[key], getattr(settings.motors[name], key, None) or math.inf)
        return convert(_overlaid(msgspec.to_builtins(settings), measured), Settings)


def parts_of(settings: Settings) -> dict[str, str]:
    """The kind of each joint's sensor, and of each motor, unless it is an encoder or a DC motor."""
    kinds = {name: joint.sensor.KEY for name, joint in settings.joints.items()}
    kinds |= {name: motor.KEY for name, motor in settings.motors.items()}
    return {name: kind for name, kind in kinds.items() if kind not in ("encoder", "bridge")}


def _overlaid(base: Any, top: Any) -> Any:
    if not (isinstance(top, dict) and isinstance(base, dict)):
        return base if top is None else top
    return base | {key: _overlaid(base.get(key), value) for key, value in top.items()}
