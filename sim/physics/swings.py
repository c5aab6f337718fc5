"""How to take the swing out of a rig, from its model, so that every episode starts alike."""

import math

import mujoco
import numpy as np

from runtime.motion.anti_sway import DAMPING_RATIO, USED_REACH, Swing
from runtime.rig import Rig
from runtime.robot.envelope import FOLLOWING_S
from runtime.util.arrays import Floats
from sim.physics.mechanism import Mechanism


def swings_of(rig: Rig) -> list[Swing]:
    mechanism, settings = Mechanism(rig), rig.settings
    joints, driven = list(settings.joints.values()), settings.driven_indices
    hanging = np.array([joint.rest for joint in joints])
    below, swings = _inertia(mechanism, hanging), []
    for j, joint in enumerate(joints):
        if not joint.hangs or j in driven or not joint.coupled:
            continue
        m = int(np.argmax(below[j, driven] ** 2 / below[driven, driven]))
        d, motor = driven[m], list(settings.motors.values())[m]
        above = _inertia(mechanism, hanging + math.pi * (np.arange(len(joints)) == j))
        steady, turning = (below[j, d] + above[j, d]) / 2, (below[j, d] - above[j, d]) / 2
        rate = math.sqrt(abs(mechanism.stiffness(hanging)[j, j]))
        if abs(below[j, d]) < 1e-6 * below[j, j] or not rate:
            continue
        gain = 2 * DAMPING_RATIO * rate * below[j, j] / below[j, d] ** 2
        if joints[d].travel:
            gain = min(gain, USED_REACH * joints[d].reach * rate / abs(below[j, d]))
        free, stall = motor.free_speed or math.inf, motor.stall or math.inf
        per_lag = (below[d, d] - below[j, d] ** 2 / below[j, j]) / (stall * FOLLOWING_S)
        gains = gain * steady, gain * turning, 1 / free, per_lag
        swings.append(Swing(j, m, rate, *map(float, gains)))
    return swings


def _inertia(mechanism: Mechanism, pose: Floats) -> Floats:
    """The mass matrix of the rig's joints."""
    model, data = mechanism.model, mujoco.MjData(mechanism.model)
    data.qpos[mechanism.qpos] = pose
    mujoco.mj_forward(model, data)
    matrix = np.zeros((model.nv, model.nv))
    for row, unit in zip(matrix, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return matrix[np.ix_(mechanism.dofs, mechanism.dofs)]
