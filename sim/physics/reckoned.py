"""The joints of a batch of rigs that have no sensor but their duty: servos, and bare wheels."""

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.reference import reckoning
from runtime.rig import Settings
from runtime.rig.board_setup import guard_configs
from runtime.rig.estimate_setup import servo_configs
from runtime.util.arrays import Flags, Floats, Integers

PLAY_US = 2.5  # either way: a servo ignores a smaller change


class Reckoned:
    """Its sums are the board's. Arrays have a row for each rig, and a column for each motor."""

    def __init__(self, settings: Settings, rigs: int) -> None:
        self._motors = list(settings.motors.values())
        joints = [settings.joints[motor.joint] for motor in self._motors]
        self.joints = {m: j for m, j in enumerate(settings.driven_indices) if joints[m].duty}
        self._counts_per_rad = np.array([joint.counts_per_unit for joint in joints])
        self._guards, self._servos = guard_configs(settings), settings.servos
        self._configs = {config.index: config for config in servo_configs(settings)}
        self._sums = np.zeros((rigs, len(joints)), np.int64)
        self._horns_us = np.zeros(self._sums.shape)  # from their levels

    @property
    def counts(self) -> Integers:
        return self._sums >> reckoning.DUTY_SUM_SHIFT

    def restart(self, rows: Flags, positions: Floats) -> None:
        """`positions` are those of the motors' joints."""
        self._sums[rows] = np.rint(positions * self._counts_per_rad) * 2**reckoning.DUTY_SUM_SHIFT
        for m, servo in self._servos.items():
            self._horns_us[rows, m] = positions[:, m] * servo.servo.us_per_rad

    def add(self, duties: Integers, step_ms: int) -> dict[int, Integers]:
        """Takes each millisecond's duties. Gives each servo's pulse after each physics step."""
        pulses_us = {}
        for m in self.joints:
            bands = self._guards[m].backwards_band, self._guards[m].forwards_band
            sums = self._sums[:, m, None] + reckoning.beyond_band(duties[..., m], *bands).cumsum(1)
            if config := self._configs.get(m):  # no tick takes it from one end to the other
                beyond = sums - reckoning.within_range(sums, config)
                sums -= np.maximum.accumulate(beyond.clip(0), 1) + np.minimum.accumulate(
                    beyond.clip(None, 0), 1
                )
                pulses_us[m] = reckoning.pulse_us(
                    sums[:, step_ms - 1 :: step_ms], config, self._motors[m].reversed
                )
            self._sums[:, m] = sums[:, -1]
        return pulses_us

    def duties_for(self, m: int, pulses_us: Integers, step_ms: int) -> Floats:
        """Those with which a servo follows its pulses, as wired, within its speed and its play."""
        servo, duties = self._servos[m], np.empty(pulses_us.shape)
        most_us = servo.max_speed * servo.servo.us_per_rad * step_ms / 1000
        for step, pulse_us in enumerate(pulses_us.T):
            wanted_us = (pulse_us - servo.servo.zero_us) * (-1 if servo.reversed else 1)
            lag_us = (wanted_us - self._horns_us[:, m]) * (pulse_us > 0)
            moved_us = (lag_us - lag_us.clip(-PLAY_US, PLAY_US)).clip(-most_us, most_us)
            self._horns_us[:, m] += moved_us
            duties[:, step] = FULL_DUTY * moved_us / most_us
        return duties
