"""An IMU, a distance sensor and a servo in the board's terms."""

import math

import numpy as np

from firmware_protocol.protocol.messages import (
    ConfigureImu,
    ConfigureRange,
    ConfigureServo,
    Request,
)
from firmware_protocol.reference import ranging
from firmware_protocol.reference.angles import FULL_SCALE
from firmware_protocol.reference.attitude import AXIS_ONE, MAX_BIAS
from firmware_protocol.reference.reckoning import SERVO_SHIFT
from runtime.devices.imu import RATE_PER_RAD_S
from runtime.rig.board_setup import MAX_U16, racing_speed
from runtime.rig.schema.settings import Settings

END_SHARE = 0.42
STEEP_RAD = math.radians(4)
MAX_I16 = 0x7FFF


def estimate_configs(settings: Settings) -> list[Request]:
    return [
        *filter(None, [imu_config(settings)]),
        *range_configs(settings),
        *servo_configs(settings),
    ]


def imu_config(settings: Settings) -> ConfigureImu | None:
    if not (imu := settings.imu):
        return None
    forward, left, up = map(tuple, np.rint(AXIS_ONE * imu.axes).astype(int).tolist())
    biases = np.rint(RATE_PER_RAD_S * imu.axes @ imu.gyro_bias_rad_s).clip(-MAX_BIAS, MAX_BIAS)
    return ConfigureImu(
        forward=forward,
        left=left,
        up=up,
        pitch_bias=int(biases[1]),
        yaw_bias=int(biases[2]),
        racing_speed=racing_speed(settings),
    )


def range_configs(settings: Settings) -> list[ConfigureRange]:
    configs, joints = [], list(settings.joints.values())
    for j, joint in enumerate(joints):
        if sensor := joint.distance_sensor:
            (middle, gain, bend), counts = sensor.curve(joint.travel), joint.counts_per_unit
            ends = sensor.reading(
                (joint.travel / 2 + sensor.OVERREACH_M) * np.array([-1, 1]), joint.travel
            )
            near, _, far = sensor.marks(joint.travel)
            # Near the sensor the curve may have its pole short of that place.
            ends[0] = ends[0] if (ends[0] - near) * (near - far) > 0 else FULL_SCALE * (near > far)
            low, high = np.sort(ends).clip(1, FULL_SCALE - 1).round().astype(int).tolist()
            carrier = settings.driven_indices[0]
            config = ConfigureRange(
                index=j,
                middle=round(middle),
                gain=_within(gain * counts * ranging.CURVE_ONE, ranging.MAX_RANGE_GAIN),
                bend=_within(bend * ranging.CURVE_ONE * 2**ranging.CURVE_SHIFT, MAX_I16),
                low=low,
                high=high,
                jump=round(sensor.JUMP_M * counts),
                smoothing=sensor.SMOOTHING,
                lost_ms=sensor.LOST_MS,
                carrier=carrier,
                steep=_within(STEEP_RAD * joints[carrier].counts_per_unit, MAX_U16),
                end=_within(END_SHARE * joint.travel * counts, MAX_U16),
            )
            configs.append(config)
    return configs


def servo_configs(settings: Settings) -> list[ConfigureServo]:
    configs = []
    for m, motor in settings.servos.items():
        joint = settings.joints[motor.joint]
        low, high = (
            _within(rad * joint.counts_per_unit, MAX_I16) for rad in motor.range_rad(joint.travel)
        )
        gain = _within(motor.servo.us_per_rad / joint.counts_per_unit * 2**SERVO_SHIFT, MAX_U16)
        level_us = round(motor.servo.zero_us)
        configs.append(ConfigureServo(index=m, level_us=level_us, gain=gain, low=low, high=high))
    return configs


def _within(value: float, most: int) -> int:
    return min(max(round(value), -most), most)
