"""The raw readings of an IMU and a distance sensor on a batch of rigs, and the board's counts."""

import math

import numpy as np

from firmware_protocol.protocol.integers import wrap
from firmware_protocol.reference import attitude
from runtime.devices.distance import DistanceSensor
from runtime.devices.imu import FILTER_DELAY_S, IMU_LAG_S, RATE_PER_RAD_S
from runtime.rig import Settings
from runtime.util.arrays import Flags, Floats, Integers
from sim.physics.plant import Plant

GRAVITY_M_S2 = 9.81
FORCE_NOISE_M_S2, RATE_NOISE_RAD_S = 0.03, 0.002
RATE_SCALES, BIASES_RAD_S = (0.98, 1.02), (-0.003, 0.003)  # the second is what a rest leaves of it
LAG_SCALES, DROPPED_SHARE = (0.75, 1.25), 0.04


class Imu:
    """It is read once every `period_s`, in the body's axes."""

    def __init__(self, plant: Plant, period_s: float, delay_s: float = FILTER_DELAY_S) -> None:
        self._plant, self._period_s, self._smoothing = (
            plant,
            period_s,
            period_s / (period_s + delay_s),
        )
        rigs = len(plant.positions)
        self._angles, self._filtered = np.zeros((rigs, 2)), np.zeros((rigs, 6))
        self._scales, self._biases, self._offsets = (
            np.ones((rigs, 3)),
            np.zeros((rigs, 3)),
            np.zeros(rigs),
        )

    def reset(self, rng: np.random.Generator, rows: Flags, offsets_rad: Floats) -> None:
        """The offsets are those of the balance angle."""
        shape = self._scales[rows].shape
        self._scales[rows], self._biases[rows] = (
            rng.uniform(*RATE_SCALES, shape),
            rng.uniform(*BIASES_RAD_S, shape),
        )
        self._angles[rows], self._offsets[rows] = self._plant.attitude[rows], offsets_rad[rows]
        self._filtered[rows] = [0, 0, GRAVITY_M_S2, 0, 0, 0]

    def read(self, rng: np.random.Generator) -> Floats:
        """(rigs, 6), in the part's own units, and not yet rounded."""
        before, self._angles = self._angles, self._plant.attitude
        (pitching, turning), pitch = (self._angles - before).T / self._period_s, self._angles[:, 0]
        x, y, z = self._plant.specific_force.T
        sin, cos = np.sin(self._offsets), np.cos(self._offsets)
        rates = [-turning * np.sin(pitch), pitching, turning * np.cos(pitch)]
        felt = np.column_stack([cos * x - sin * z, y, cos * z + sin * x, *rates])
        self._filtered += self._smoothing * (felt - self._filtered)
        noise = rng.standard_normal(felt.shape)
        force = (self._filtered[:, :3] + FORCE_NOISE_M_S2 * noise[:, :3]) / GRAVITY_M_S2
        rate = self._filtered[:, 3:] * self._scales + self._biases + RATE_NOISE_RAD_S * noise[:, 3:]
        return np.hstack([attitude.ONE_G * force, RATE_PER_RAD_S * rate])


class Ranger:
    """It takes the ball's place once every `period_s`, and gives it back late, held and noisy."""

    def __init__(self, sensor: DistanceSensor, rigs: int, period_s: float) -> None:
        self._sensor, self._period_s = sensor, period_s
        self._late_s = max(sensor.lag_s - sensor.UPDATE_S / 2, 0.0)  # the holding makes up the rest
        self._history = np.zeros((rigs, math.ceil(LAG_SCALES[1] * self._late_s / period_s) + 1))
        self._ages, self._due_s, self.held_m = (
            np.zeros(rigs, np.int64),
            np.zeros(rigs),
            np.zeros(rigs),
        )

    def reset(self, rng: np.random.Generator, rows: Flags, places_m: Floats) -> None:
        self._history[rows], self.held_m[rows] = places_m[rows, None], places_m[rows]
        self._ages[rows] = np.rint(
            rng.uniform(*LAG_SCALES, rows.sum()) * self._late_s / self._period_s
        )
        self._due_s[rows] = rng.uniform(0, self._sensor.UPDATE_S, rows.sum())

    def update(self, rng: np.random.Generator, places_m: Floats) -> tuple[Flags, Flags]:
        """Gives where a reading was due, and where `held_m` has a new one."""
        self._history = np.column_stack([places_m, self._history[:, :-1]])
        self._due_s -= self._period_s
        due = self._due_s <= 0
        self._due_s += due * self._sensor.UPDATE_S
        came = due & (rng.random(len(due)) >= DROPPED_SHARE)
        late_m = self._history[np.arange(len(due)), self._ages]
        self.held_m[came] = (late_m + self._sensor.noise_m * rng.standard_normal(len(due)))[came]
        return due, came


class Estimated:
    """For training: the counts that the board would make of those readings, once a tick."""

    def __init__(self, settings: Settings, plant: Plant) -> None:
        joints, rigs = list(settings.joints.values()), len(plant.positions)
        self._plant, self._period_ms, self._joints = plant, settings.board.period_ms, joints
        period_s, self._pitch = self._period_ms / 1000, settings.pitch
        self._rangers = {
            j: Ranger(sensor, rigs, period_s)
            for j, each in enumerate(joints)
            if (sensor := each.distance_sensor)
        }
        if self._pitch is not None:
            self._heading = settings.heading
            self._imu, self._filter = (
                Imu(plant, period_s, IMU_LAG_S),
                attitude.TiltFilter(),
            )
            self._turned = np.zeros(rigs, np.int64)  # the filter's own heading wraps

    def reset(self, rng: np.random.Generator, rows: Flags, counts: Integers) -> None:
        """From the counts of perfect sensors."""
        for j, ranger in self._rangers.items():
            ranger.reset(rng, rows, counts[:, j] / self._joints[j].counts_per_unit)
        if self._pitch is not None:
            self._imu.reset(rng, rows, self._plant.domain.zero_offset[:, self._pitch])
            tilt = self._filter
            tilt.pitch = np.where(rows, counts[:, self._pitch] << attitude.ANGLE_SHIFT, tilt.pitch)
            tilt.pitch_bias, tilt.heading = tilt.pitch_bias * ~rows, tilt.heading * ~rows
            self._turned[rows] = counts[rows, self._heading]

    def counts(self, rng: np.random.Generator, counts: Integers) -> Integers:
        """Likewise, and in their place."""
        for j, ranger in self._rangers.items():
            per_m = self._joints[j].counts_per_unit
            ranger.update(rng, counts[:, j] / per_m)
            counts[:, j] = np.rint(ranger.held_m * per_m)
        if self._pitch is not None:
            readings = np.rint(self._imu.read(rng)).clip(-32767, 32767).astype(np.int64)
            tilt, before = self._filter, self._filter.heading >> attitude.ANGLE_SHIFT
            tilt.sense(list(readings.T[[0, 2, 4, 5]]), True, self._period_ms)
            tilt.advance(self._period_ms)
            self._turned += wrap((tilt.heading >> attitude.ANGLE_SHIFT) - before, 16)
            counts[:, self._pitch], counts[:, self._heading] = (
                tilt.pitch >> attitude.ANGLE_SHIFT,
                self._turned,
            )
        return counts
