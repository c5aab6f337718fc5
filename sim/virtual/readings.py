"""What the absolute sensors, distance sensors and IMU of a virtual rig give its board."""

import numpy as np

from firmware_protocol.protocol.messages import Fault
from firmware_protocol.reference import angles, ranging
from firmware_protocol.reference.attitude import IMU_PERIOD_MS, ImuSample
from runtime.devices.absolute import AbsoluteSensor
from runtime.devices.distance import COUNTS_PER_M, DistanceSensor
from runtime.devices.imu import KNOWN_IDENTITIES, RATE_PER_RAD_S, Mpu6050
from sim.physics.plant import Plant
from sim.physics.sensors import Imu, Ranger

RAW_NOISE = 1.5  # times that which the board's tracker leaves
FAULTS = {
    "no_sensor": angles.READING_NO_SENSOR,
    "stuck_bus": angles.READING_STUCK_BUS,
    "no_magnet": angles.READING_NO_MAGNET,
    "sensor_jump": None,
}


class Readings:
    """It is mounted so that a potentiometer's gap is a quarter turn from the joint's zero."""

    def __init__(self, sensor: AbsoluteSensor, rng: np.random.Generator) -> None:
        self._sensor, self._rng = sensor, rng
        self._mount = (sensor.turn + angles.FULL_SCALE) / 2 + sensor.turn / 4
        self.fault: str | None = None

    def __call__(self, count: int) -> int:
        if self.fault:
            return FAULTS[self.fault] or int(self._rng.integers(angles.FULL_SCALE))
        sensor = self._sensor
        noise = RAW_NOISE * sensor.NOISE_COUNTS * self._rng.standard_normal()
        reading = round(float(sensor.reading(count + self._mount + noise))) % sensor.turn
        if reading >= angles.FULL_SCALE:  # the wiper floats
            return int(self._rng.integers(angles.FULL_SCALE))
        return reading


class RangeReadings:
    """Call it every millisecond. An analogue sensor's output stands between its updates."""

    def __init__(self, sensor: DistanceSensor, travel_m: float, rng: np.random.Generator) -> None:
        self._sensor, self._travel_m, self._rng = sensor, travel_m, rng
        self._ranger, self._is_analog = Ranger(sensor, 1, 0.001), bool(sensor.driver.analog)
        self._started = False
        self.fault: str | None = None

    def __call__(self, count: int) -> int:
        place_m = np.array([count / COUNTS_PER_M])
        if not self._started:
            self._ranger.reset(self._rng, np.array([True]), place_m)
        self._started, held_m = True, self._ranger.held_m.copy()
        (due,), (came,) = self._ranger.update(self._rng, place_m)
        if self.fault == "freeze":
            self._ranger.held_m[:] = held_m
        if not (due or self._is_analog):
            return angles.READING_PENDING
        if self.fault == "no_sensor":
            return 0 if self._is_analog else angles.READING_NO_SENSOR
        if not (came or self._is_analog):
            return ranging.READING_NO_ECHO
        reading = round(self._sensor.reading(float(self._ranger.held_m[0]), self._travel_m))
        return min(max(reading, 0), angles.FULL_SCALE - 1)


class ImuReadings:
    """Call it every IMU_PERIOD_MS. It is mounted, and biased, as rig.toml says."""

    def __init__(
        self, sensor: Mpu6050, plant: Plant, offset_rad: float, rng: np.random.Generator
    ) -> None:
        self._imu, self._rng, self._axes = Imu(plant, IMU_PERIOD_MS / 1000), rng, sensor.axes
        self._imu.reset(rng, np.array([True]), np.array([offset_rad]))
        self._bias = np.r_[0, 0, 0, RATE_PER_RAD_S * np.array(sensor.gyro_bias_rad_s)]
        self._last = ImuSample()
        self.fault: str | None = None

    def __call__(self) -> ImuSample:
        values = (self._imu.read(self._rng).reshape(2, 3) @ self._axes).ravel() + self._bias
        if self.fault in ("no_sensor", "stuck_bus"):
            return ImuSample(fault=Fault[self.fault.upper()])
        if self.fault != "freeze":
            whole = np.rint(values).clip(-32768, 32767).astype(int).tolist()
            self._last = ImuSample(whole, identity=KNOWN_IDENTITIES[0])
        return self._last
