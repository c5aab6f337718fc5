"""The board's guards for a batch of rigs. They are asked once a tick, with its mean speed."""

import numpy as np

from firmware_protocol.protocol.integers import SPEED_SHIFT
from firmware_protocol.protocol.messages import ConfigureGuards, ConfigureJoint, ConfigureMotor
from firmware_protocol.reference.guards import JointGuard, MotorGuard, check, new_guards, warm
from runtime.rig import Settings, board_setup
from runtime.util.arrays import Flags, Integers
from sim.compiling import Records, per_rig, records


class BatchGuards:
    def __init__(self, settings: Settings, rigs: int) -> None:
        driven, unstalling = settings.driven_indices, board_setup.unstalling(settings)
        joints, motors = new_guards(len(settings.joints), driven, unstalling, settings.pitch)
        if settings.pitch is not None:
            joints[settings.pitch].racing_speed = board_setup.racing_speed(settings)
        self._new = records(JointGuard, joints), records(MotorGuard, motors)
        self._joints, self._motors = (np.tile(each, (rigs, 1)) for each in self._new)
        self._configs = (
            records(ConfigureJoint, board_setup.joint_configs(settings)),
            records(ConfigureMotor, board_setup.motor_configs(settings)),
            records(ConfigureGuards, board_setup.guard_configs(settings)),
        )
        self._period_ms = settings.board.period_ms

    def reset(self, rows: Flags, counts: Integers) -> None:
        """Unlike a real one, each motor begins cold."""
        self._joints[rows], self._motors[rows] = self._new
        self._joints["anchor"][rows] = counts[rows]

    def check(self, before: Integers, counts: Integers, duties: Integers) -> Integers:
        """The Fault of each rig, whose counts were `before` one tick ago."""
        faults, guards = np.empty(len(counts), np.int64), (self._joints, self._motors)
        speeds = ((counts - before) << SPEED_SHIFT) // self._period_ms
        _check(faults, *guards, self._configs, counts, speeds, duties, self._period_ms)
        return faults


@per_rig
def _check(
    faults: Integers,
    joints: Records,
    motors: Records,
    configs: Records,
    counts: Integers,
    speeds: Integers,
    duties: Integers,
    period_ms: int,
) -> None:
    for r in range(len(faults)):
        warm(motors[r], duties[r], period_ms)
        found = check(
            joints[r], motors[r], configs, counts[r], speeds[r], duties[r], period_ms, True
        )
        faults[r] = found[0].value
