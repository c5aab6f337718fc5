"""A rig's equations of motion, made smooth, as a function that can be differenced.

A point is every joint's position, then every speed, then each motor's input, which is its duty
beyond the dead band. The joints of rig.toml come first.
"""

import mujoco
import numpy as np
from mujoco.batch import Batch

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.devices.actuator import Actuator, Variation, respond
from runtime.rig import Rig
from runtime.util import BadInput
from runtime.util.arrays import Floats
from sim.physics.actuators import check_strengths
from sim.physics.model import build_model
from sim.physics.rolling import rolling_of
from sim.physics.steppers import impose

NUDGE = 1e-6  # of a position, a speed or an input
GENTLE_DUTY = 0.05
SKIDDING_S = 0.02
IGNORED = ("FRICTIONLOSS", "LIMIT", "CONTACT")


def responses(motor: Actuator, inputs: Floats) -> tuple[Floats, Floats]:
    """Its force and damping, as if it acted alike both ways. A stepper's force is an acceleration.

    A bridge that coasts between pulses damps in proportion to the input, which has no slope at
    zero. So the damping is never taken as less than for a gentle push.
    """
    one, zero = np.ones((1, 1)), np.zeros((1, 1))
    beyond = np.maximum(np.abs(inputs), GENTLE_DUTY)
    duties = FULL_DUTY * (motor.dead_bands[1] + beyond[None])
    forces, dampings = respond(motor.response(Variation(one, one, zero, zero, zero > 0)), duties)
    return forces[0] * inputs / beyond, dampings[0]


class SmoothDynamics:
    """It has half of any payload, and no stops or contacts."""

    def __init__(self, rig: Rig) -> None:
        check_strengths(rig)
        self._model = model = build_model(rig, with_objects=False)
        if model.nq != model.njnt:
            raise BadInput(f"{rig.model_path} has a free or ball joint, which has no one position.")
        for name, (lightest, heaviest) in rig.settings.randomise.payload_kg.items():
            if (body := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)) > 0:
                model.body_mass[body] += (lightest + heaviest) / 2
        for name in IGNORED:
            model.opt.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}").value
        impose(model, rig)
        mujoco.mj_setConst(model, mujoco.MjData(model))

        indices = {model.joint(j).name or f"#{j}": j for j in range(model.njnt)}
        self._rolling = rolling_of(model, rig)
        self.joints = list(
            dict.fromkeys([*rig.settings.joints, *([] if self._rolling else indices)])
        )
        self._dofs = [indices[name] for name in self.joints]
        slides = model.jnt_type[self._dofs] == mujoco.mjtJoint.mjJNT_SLIDE
        self.units = ["m" if each else "rad" for each in slides]
        self.as_drawn: Floats = model.qpos0[self._dofs]
        self._motors, self._batches = list(rig.settings.motors.values()), dict[int, Batch]()
        self._friction = model.dof_frictionloss[self._dofs]
        self.friction_slowing: Floats = self._friction / model.dof_M0[self._dofs]
        forces = [responses(motor, np.ones(1))[0][0] for motor in self._motors]
        driven = self._friction[rig.settings.driven_indices]
        self.friction_duty: Floats = driven / model.actuator_gainprm[0::2, 0] / forces

    def accelerations(self, points: Floats, sliding: Floats | None = None) -> Floats:
        """For each row. With `sliding`, dry friction sets in over those speeds; else it is off."""
        if (batch := self._batches.get(len(points))) is None:
            batch = self._batches[len(points)] = Batch(self._model, len(points), 1)
        positions, speeds, inputs = np.hsplit(points, [len(self.joints), 2 * len(self.joints)])
        batch.bind("qpos")[:, self._dofs], batch.bind("qvel")[:, self._dofs] = positions, speeds
        controls = map(responses, self._motors, inputs.T)
        batch.bind("ctrl")[:] = np.column_stack([each for pair in controls for each in pair])
        slip = 0.0 if sliding is None else np.tanh(speeds / sliding)
        batch.bind("qfrc_applied")[:, self._dofs] = -self._friction * slip
        found, forces = batch.bind("qacc"), batch.bind("qfrc_smooth")
        batch.forward()
        return np.asarray(
            (self._rolled(forces, batch.bind("qvel")) if self._rolling else found)[:, self._dofs]
        )

    def _rolled(self, forces: Floats, speeds: Floats) -> Floats:
        """Near upright, with the floor in place of contacts. A skid of the heading dies away."""
        assert self._rolling
        rolling, basis = self._rolling, self._rolling.basis()
        data, inertia = mujoco.MjData(self._model), np.zeros((self._model.nv, self._model.nv))
        mujoco.mj_forward(self._model, data)
        mujoco.mj_fullM(self._model, data, inertia)
        found = forces @ basis @ np.linalg.solve(basis.T @ inertia @ basis, basis.T)
        turning = speeds[:, [rolling.pitch, *rolling.wheels]] @ basis[rolling.heading]
        found[:, rolling.heading] += (turning - speeds[:, rolling.heading]) / SKIDDING_S
        return found

    def slopes(self, points: Floats, sliding: Floats | None = None) -> Floats:
        """Of each state's rate, by each entry of a point: (points, states, entries)."""
        count, width = points.shape
        nudged = points[:, None, None] + NUDGE * np.array([np.eye(width), -np.eye(width)])
        found = self.accelerations(nudged.reshape(-1, width), sliding).reshape(count, 2, width, -1)
        of_speeds = (found[:, 0] - found[:, 1]).swapaxes(1, 2) / (2 * NUDGE)
        of_positions = np.eye(len(self.joints), width, len(self.joints))
        return np.hstack([np.broadcast_to(of_positions, of_speeds.shape), of_speeds])
