"""From the host's commands to each millisecond's duty: delay, loss and the board's slew limit."""

import numpy as np

from firmware_protocol.protocol.integers import slewed
from firmware_protocol.protocol.messages import ConfigureMotor
from runtime.rig import Settings
from runtime.rig.board_setup import motor_configs
from runtime.util.arrays import Flags, Integers
from sim.compiling import Records, per_rig, records


class LinkModel:
    """`longer_ms` allows for delays that are so much longer than any that the watchdog bears."""

    def __init__(self, settings: Settings, rigs: int, longer_ms: int = 0) -> None:
        self._configs = records(ConfigureMotor, motor_configs(settings))
        period_ms, motors = settings.board.period_ms, len(self._configs)
        depth = (round(1000 * settings.safety.command_timeout_s) + longer_ms) // period_ms + 2
        self._targets = np.zeros((rigs, depth, motors), np.int64)  # newest first
        self._each_ms = np.zeros((rigs, period_ms, motors), np.int64)
        self.duties = np.zeros((rigs, motors), np.int64)  # in force now

    def reset(self, rows: Flags) -> None:
        self._targets[rows] = self.duties[rows] = 0

    def tick(self, commands: Integers, lost: Flags, delay_ms: Integers) -> Integers:
        """The duty in each millisecond of the next tick, (rigs, ms, motors). It is reused."""
        _tick(self._each_ms, self.duties, self._targets, self._configs, commands, lost, delay_ms)
        return self._each_ms


@per_rig
def _tick(
    each_ms: Integers,
    duties: Integers,
    targets: Integers,
    configs: Records,
    commands: Integers,
    lost: Flags,
    delay_ms: Integers,
) -> None:
    period_ms, depth = each_ms.shape[1], targets.shape[1]
    for r in range(len(duties)):
        ticks, arrival_ms = min(delay_ms[r] // period_ms, depth - 2), delay_ms[r] % period_ms
        for m, config in enumerate(configs):
            for age in range(depth - 1, 0, -1):
                targets[r, age, m] = targets[r, age - 1, m]
            if not lost[r]:  # else the board keeps the one before
                targets[r, 0, m] = slewed(0, commands[r, m], config.max_duty)
            duty, old, new = duties[r, m], targets[r, ticks + 1, m], targets[r, ticks, m]
            for ms in range(period_ms):
                duty = each_ms[r, ms, m] = slewed(
                    duty, old if ms < arrival_ms else new, config.slew
                )
            duties[r, m] = duty
