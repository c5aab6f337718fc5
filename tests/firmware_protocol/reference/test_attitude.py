"""The tilt estimate, against geometry that is worked out here."""

import math
import random

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.harness.firmware.bench import IMU
from benchmarks.harness.plants.imu import COUNTS_PER_DEG_S, COUNTS_PER_G, MOUNTS
from firmware_protocol.reference.attitude import AXIS_ONE, IMU_PERIOD_MS, Attitude, ImuSample
from runtime.devices.imu import Mpu6050

STEP_S = IMU_PERIOD_MS / 1000


class Held:
    """An IMU whose axes, in the body's, are the rows of `mount`. Angles are in degrees."""

    def __init__(self, mount, pitch, bias=(0, 0, 0)):
        self.pitch, self._mount, self._bias = pitch, np.array(mount), np.array(bias)
        forward, _, up = map(tuple, self._mount.T.tolist())
        axes = np.rint(AXIS_ONE * Mpu6050(measures="pitch", forward=forward, up=up).axes)
        forward, left, up = axes.astype(int).tolist()
        self._attitude, self._rng = Attitude(), random.Random(0)
        self._attitude.configure(replace(IMU, forward=forward, left=left, up=up))

    @property
    def error(self):
        return math.remainder(360 * self._attitude.pitch / 2**32 - self.pitch, 360)

    @property
    def heading(self):
        return 360 * self._attitude.heading / 2**32

    def move(self, seconds, pitching=0, turning=0, push_g=0, running=False):
        for _ in range(round(seconds / STEP_S)):
            sin, cos = math.sin(math.radians(self.pitch)), math.cos(math.radians(self.pitch))
            force = COUNTS_PER_G * self._mount @ (push_g * cos - sin, 0, push_g * sin + cos)
            rate = self._mount @ (-turning * sin, pitching, turning * cos) + self._bias
            values = [round(self._rng.gauss(v, 3)) for v in (*force, *COUNTS_PER_DEG_S * rate)]
            self._attitude.take(ImuSample(values), running)
            for _ in range(IMU_PERIOD_MS):
                self._attitude.step()
            self.pitch += pitching * STEP_S


def test_in_every_mounting_it_finds_the_bias_and_follows_a_lean_and_a_turn():
    assert len(set(MOUNTS)) == 24
    for mount in MOUNTS:
        (imu := Held(mount, pitch=80, bias=(18, -11, 7))).move(2.2)
        assert abs(imu.error) < 0.2, mount
        imu.move(0.4, pitching=-200, running=True)
        assert abs(imu.error) < 0.3, mount
        before = imu.heading
        imu.move(0.4, turning=100, running=True)
        assert math.remainder(imu.heading - before, 360) == pytest.approx(40, abs=0.3), mount


@pytest.mark.parametrize("pitch", [-170, -90, 135, 180])
def test_it_finds_gravity_however_it_lies_at_boot(pitch):
    (imu := Held(np.eye(3), pitch)).move(2.5)
    assert abs(imu.error) < 0.3


def test_a_run_does_not_take_an_acceleration_for_a_tilt():
    (imu := Held(np.eye(3), pitch=0)).move(0.3, push_g=0.3, running=True)
    assert abs(imu.error) < 1.5  # where the accelerometer alone says 17


def test_a_run_tracks_a_bias_that_no_rest_has_shown():
    (imu := Held(np.eye(3), pitch=0, bias=(0, 1, 0))).move(60, running=True)
    assert abs(imu.error) < 0.3
