"""An MPU6050 at ±4 g and ±500 deg/s, with its low-pass filter at setting 3.

The body's axes are x forward, y left and z up.
"""

import itertools
import math
import random
from dataclasses import dataclass

from benchmarks.harness.plants.motor import GRAVITY

COUNTS_PER_G, COUNTS_PER_DEG_S = 8192, 65.5
NOISE_G, NOISE_DEG_S = 0.003, 0.05
CORNER_RAD_S = 270.0
PULL, DRAG = 0.06, 0.348  # of two poles at that corner, which delay by DRAG / PULL - 1 = 4.8 ms


def _cross(a, b):
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _direction(rng):
    vector = [rng.gauss(0, 1) for _ in range(3)]
    return tuple(part / math.hypot(*vector) for part in vector)


def _turned(vector, axis, angle_rad):
    cos, sin, along = math.cos(angle_rad), math.sin(angle_rad), _dot(axis, vector)
    parts = zip(vector, _cross(axis, vector), axis, strict=True)
    return tuple(v * cos + across * sin + a * along * (1 - cos) for v, across, a in parts)


_FACES = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (0, -1, 0), (0, 0, -1))
MOUNTS = tuple((x, y, _cross(x, y)) for x, y in itertools.product(_FACES, _FACES) if not _dot(x, y))


@dataclass(frozen=True)
class ImuTruth:
    mount: tuple  # the chip's x, y and z in the body's axes, as one of MOUNTS
    axes: tuple  # the same, misaligned as it really is
    place_m: tuple[float, float, float]  # from the middle of the axle
    scales: tuple  # of all six readings
    offsets_g: tuple[float, float, float]
    bias_deg_s: tuple[float, float, float]  # when cold
    warming_deg_s: tuple[float, float, float]  # that the bias gains in the end
    warming_s: float
    shaken: tuple  # what each of the six feels, in g or deg/s, for 1 g of a motor's vibration


def random_imu(seed, top_m):
    rng = random.Random(f"imu {seed}")
    mount, about, askew_rad = rng.choice(MOUNTS), _direction(rng), math.radians(rng.uniform(0, 2))
    height_m = rng.uniform(0, min(top_m, 0.12))
    return ImuTruth(
        mount=mount,
        axes=tuple(_turned(axis, about, askew_rad) for axis in mount),
        place_m=(rng.uniform(-0.015, 0.015), rng.uniform(-0.02, 0.02), height_m),
        scales=tuple(rng.uniform(0.98, 1.02) for _ in range(6)),
        offsets_g=tuple(rng.uniform(-most, most) for most in (0.05, 0.05, 0.08)),
        bias_deg_s=tuple(rng.uniform(-10, 10) for _ in range(3)),
        warming_deg_s=tuple(rng.uniform(-0.5, 0.5) for _ in range(3)),
        warming_s=rng.uniform(90, 240),
        shaken=(*_direction(rng), *(12 * part for part in _direction(rng))),
    )


class Imu:
    def __init__(self, truth, seed):
        self.truth, self._rng = truth, random.Random(f"imu's noise {seed}")
        self._filtered, self._slopes = None, [0.0] * 6
        self._shift_deg_s, self._ms = (0.0, 0.0, 0.0), 0

    def power_cycle(self):
        """No two starts differ by more than 1 deg/s on an axis. The chip stays as warm as it is."""
        self._shift_deg_s = tuple(self._rng.uniform(-0.5, 0.5) for _ in range(3))

    def feel(self, motion):
        """One millisecond of specific force (m/s²) and then rate (rad/s), in the body's axes."""
        if self._filtered is None:
            self._filtered = list(motion)
        filtered, slopes = self._filtered, self._slopes
        for i in range(6):
            slopes[i] = slope = (1 - DRAG) * slopes[i] + PULL * (motion[i] - filtered[i])
            filtered[i] += slope
        self._ms += 1

    def registers(self, tones):
        """A motor's tone is its size in g, its phase, and its frequency in rad/s."""
        t, gauss = self.truth, self._rng.gauss
        hum_g = rattle_g = 0.0
        for size_g, phase_rad, rad_s in tones:
            hum_g += size_g * math.sin(phase_rad) / math.hypot(1, (rad_s / CORNER_RAD_S) ** 2)
            rattle_g += 0.08 * size_g
        warmth = 1 - math.exp(-self._ms / 1000 / t.warming_s)
        force, rate = self._filtered[:3], self._filtered[3:]
        noise_g, noise_deg_s = math.hypot(NOISE_G, rattle_g), math.hypot(NOISE_DEG_S, 8 * rattle_g)
        accelerometer, gyro = [], []
        for i, axis in enumerate(t.axes):
            g = _dot(axis, force) / GRAVITY * t.scales[i] + t.offsets_g[i]
            accelerometer.append(COUNTS_PER_G * gauss(g + hum_g * t.shaken[i], noise_g))
            deg_s = math.degrees(_dot(axis, rate)) * t.scales[3 + i] + hum_g * t.shaken[3 + i]
            deg_s += t.bias_deg_s[i] + self._shift_deg_s[i] + warmth * t.warming_deg_s[i]
            gyro.append(COUNTS_PER_DEG_S * gauss(deg_s, noise_deg_s))
        return tuple(min(max(round(count), -32768), 32767) for count in accelerometer + gyro)
